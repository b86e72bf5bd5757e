#include "server/backend/table_cache.h"

#include <algorithm>

namespace warpstring {
namespace {

// Copies of dead tables are looked for after this much was added, where each counts as at least
// the smaller size.
constexpr int64_t kSweepEveryBytes = int64_t{32} << 20;
constexpr int64_t kLeastEntryBytes = int64_t{128} << 10;

}  // namespace

std::shared_ptr<TableCache::Copy> TableCache::Find(
    const std::shared_ptr<const DeviceTable>& table) {
  const std::lock_guard lock(mutex_);
  // An expired entry belongs to an earlier table at the same address.
  if (const auto found = entries_.find(table.get());
      found != entries_.end() && !found->second.table.expired()) {
    return found->second.copy;
  }
  added_since_sweep_ += std::max<int64_t>(std::ssize(*table) * sizeof(uint32_t), kLeastEntryBytes);
  if (added_since_sweep_ >= kSweepEveryBytes) {
    absl::erase_if(entries_, [](const auto& entry) { return entry.second.table.expired(); });
    added_since_sweep_ = 0;
  }
  auto copy = std::make_shared<Copy>();
  entries_[table.get()] = {table, copy};
  return copy;
}

void TableCache::DropIdle() {
  const std::lock_guard lock(mutex_);
  absl::erase_if(entries_, [](const auto& entry) { return entry.second.copy.use_count() == 1; });
}

}  // namespace warpstring
