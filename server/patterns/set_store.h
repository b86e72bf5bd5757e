#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "server/patterns/pattern_set.h"

namespace warpstring {

// Holds compiled sets by id, and bounds their memory. A set is in use while a pointer to it that
// came from here exists, and stays that long. After that it is idle, and the least recently used
// idle sets leave. Thread-safe. It must outlive those pointers.
class SetStore {
 public:
  SetStore(int64_t max_bytes, int64_t max_idle_bytes)
      : max_bytes_(max_bytes), max_idle_bytes_(max_idle_bytes) {}

  // Null if there is none.
  PatternSetPtr Use(const std::string& id);

  // Takes a set with a new id into use. UNAVAILABLE if those in use leave no room for it, or
  // those that were added for this client fill its share. RESOURCE_EXHAUSTED if it could never fit.
  absl::StatusOr<PatternSetPtr> Add(PatternSetPtr set, const void* client);

  int64_t bytes() const;

 private:
  struct Entry {
    PatternSetPtr set;
    const void* client = nullptr;  // Null for one that counts in no share.
    int64_t users = 0;
  };
  using Entries = std::list<Entry>;

  void Release(Entries::iterator entry);

  // These need mutex_. What is evicted goes to a list, to be freed without the lock.
  PatternSetPtr Lend(Entries::iterator entry);
  void Evict(Entries::iterator entry, Entries& evicted);

  const int64_t max_bytes_;
  const int64_t max_idle_bytes_;

  mutable std::mutex mutex_;
  Entries in_use_;
  Entries idle_;  // The next to leave is first.
  std::unordered_map<std::string, Entries::iterator> by_id_;
  int64_t in_use_bytes_ = 0;
  int64_t idle_bytes_ = 0;
};

}  // namespace warpstring
