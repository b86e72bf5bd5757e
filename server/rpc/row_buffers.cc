#include "server/rpc/row_buffers.h"

#include <sys/mman.h>

#include <algorithm>
#include <iterator>

namespace warpstring {
namespace {

constexpr int64_t kPageBytes = 4096;

}  // namespace

RowBuffers::RowBuffers(int64_t capacity,
                       const std::function<std::shared_ptr<void>(absl::Span<char>)>& pin) {
  void* start = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return;  // Requests are then parsed as small ones are.
  madvise(start, capacity, MADV_HUGEPAGE);
  memory_ = {static_cast<char*>(start), static_cast<size_t>(capacity)};
  pin_ = pin(memory_);
  free_[memory_.data()] = capacity;
}

RowBuffers::~RowBuffers() {
  pin_.reset();
  if (!memory_.empty()) munmap(memory_.data(), memory_.size());
}

RowBuffers::Buffer RowBuffers::Take(int64_t bytes) {
  if (bytes > std::ssize(memory_) / 2) return {};
  bytes = (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
  const std::scoped_lock lock(mutex_);
  // The lowest range, so that a light load keeps to a few pages.
  const auto found =
      std::ranges::find_if(free_, [bytes](const auto& range) { return range.second >= bytes; });
  if (found == free_.end()) return {};
  const auto [start, size] = *found;
  free_.erase(found);
  if (size > bytes) free_[start + bytes] = size - bytes;
  return Buffer(start, Returner{this, bytes});
}

void RowBuffers::Return(char* data, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (const auto after = free_.extract(data + bytes)) bytes += after.mapped();
  const auto next = free_.lower_bound(data);
  if (next != free_.begin() && std::prev(next)->first + std::prev(next)->second == data) {
    std::prev(next)->second += bytes;
  } else {
    free_[data] = bytes;
  }
}

}  // namespace warpstring
