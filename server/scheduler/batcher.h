#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"

namespace warpstring {

// One back end's queue: the policy that decides which pieces run together and when. It has no
// threads, locks or clock of its own.
//
// Keys take turns, and within a key jobs take turns, a piece each. So a small request waits for
// one piece of a large one, never for all of it.
class Batcher {
 public:
  // Bounds how long a lane spends answering one batch's jobs.
  static constexpr int kMaxBatchPieces = 1024;

  struct Task {
    uint64_t job;
    int piece;
    int64_t weight;
  };

  Batcher(int64_t max_weight, absl::Duration max_delay)
      : max_weight_(max_weight), max_delay_(max_delay) {}

  // All tasks of a job have the same key.
  void Add(std::string_view key, const Task& task, absl::Time now);

  // Tasks of one key that fill a batch or have waited for max_delay; otherwise none. They weigh at
  // most max_weight together, unless there is only one.
  std::vector<Task> TakeReadyBatch(absl::Time now);

  // When TakeReadyBatch will next give something, unless more is added.
  absl::Time NextReadyTime() const;

  // Drops the job's pieces from `first_piece` on, and returns how many those were.
  int Remove(uint64_t job, int first_piece);

  std::vector<Task> TakeAll();

  void set_max_delay(absl::Duration max_delay) { max_delay_ = max_delay; }
  bool empty() const { return groups_.empty(); }

 private:
  struct Waiting {
    uint64_t job;
    std::list<Task> tasks;
  };

  struct Group {
    std::string key;
    absl::Time since;
    int64_t weight = 0;
    int64_t pieces = 0;
    std::list<Waiting> jobs;
  };

  using GroupList = std::list<Group>;

  struct Place {
    GroupList::iterator group;
    std::list<Waiting>::iterator waiting;
  };

  absl::Time ReadyTime(const Group& group) const;
  void EraseIfEmpty(Group& group, std::list<Waiting>::iterator waiting);
  void EraseIfEmpty(GroupList::iterator group);

  int64_t max_weight_;
  absl::Duration max_delay_;
  GroupList groups_;
  absl::flat_hash_map<std::string_view, GroupList::iterator> by_key_;
  absl::flat_hash_map<uint64_t, Place> by_job_;
};

}  // namespace warpstring
