#include "server/patterns/set_store.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/scheduler/account.h"

namespace warpstring {

PatternSetPtr SetStore::Use(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return nullptr;
  const Entries::iterator entry = found->second;
  if (entry->users == 0) {
    in_use_.splice(in_use_.end(), idle_, entry);
    idle_bytes_ -= entry->set->memory_bytes;
    in_use_bytes_ += entry->set->memory_bytes;
  }
  return Lend(entry);
}

absl::StatusOr<PatternSetPtr> SetStore::Add(PatternSetPtr set, const void* client) {
  const int64_t bytes = set->memory_bytes;
  if (bytes > max_bytes_) {
    return LimitExceeded(
        absl::StrCat("the compiled patterns take ", bytes, " bytes, over the limit of ", max_bytes_,
                     " (--max-pattern-bytes); use fewer at a time"),
        {.reason = "PATTERN_SET_TOO_LARGE", .field = "patterns", .needed = bytes});
  }
  Entries evicted;
  const std::scoped_lock lock(mutex_);
  int64_t held = 0;
  for (const Entry& entry : in_use_) {
    if (client != nullptr && entry.client == client) held += entry.set->memory_bytes;
  }
  if (!WithinShare(held, max_bytes_ - in_use_bytes_ - bytes)) {
    return MakeError(absl::StatusCode::kUnavailable,
                     absl::StrCat("other calls' patterns leave no room within ", max_bytes_,
                                  " bytes (--max-pattern-bytes); retry later"),
                     {.reason = "PATTERNS_FULL", .field = "patterns"});
  }
  in_use_bytes_ += bytes;
  while (in_use_bytes_ + idle_bytes_ > max_bytes_) Evict(idle_.begin(), evicted);
  const auto entry = in_use_.insert(in_use_.end(), {.set = std::move(set), .client = client});
  by_id_.emplace(entry->set->id, entry);
  return Lend(entry);
}

int64_t SetStore::bytes() const {
  const std::scoped_lock lock(mutex_);
  return in_use_bytes_ + idle_bytes_;
}

void SetStore::Release(Entries::iterator entry) {
  Entries evicted;
  const std::scoped_lock lock(mutex_);
  if (--entry->users > 0) return;
  const int64_t bytes = entry->set->memory_bytes;
  idle_.splice(idle_.end(), in_use_, entry);
  in_use_bytes_ -= bytes;
  idle_bytes_ += bytes;
  // One that can never stay must not push the others out first.
  if (bytes > max_idle_bytes_) Evict(entry, evicted);
  while (idle_bytes_ > max_idle_bytes_) Evict(idle_.begin(), evicted);
}

PatternSetPtr SetStore::Lend(Entries::iterator entry) {
  ++entry->users;
  return {entry->set.get(), [this, entry](const PatternSet* /*set*/) { Release(entry); }};
}

void SetStore::Evict(Entries::iterator entry, Entries& evicted) {
  idle_bytes_ -= entry->set->memory_bytes;
  by_id_.erase(entry->set->id);
  evicted.splice(evicted.end(), idle_, entry);
}

}  // namespace warpstring
