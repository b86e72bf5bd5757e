#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"

namespace warpstring {

class ActiveJob;

// One queue: the policy that decides which pieces run together and when. It has no threads, locks
// or clock of its own.
//
// Keys take turns, and within a key jobs take turns, a piece each. So a small request waits for
// one piece of a large one, never for all of it.
class Batcher {
  struct Group;

 public:
  struct Limits {
    int64_t max_weight = 0;
    int max_pieces = 0;
    absl::Duration max_delay;
  };

  class Ticket;

  struct Task {
    Ticket* ticket;
    int piece;
    int64_t weight;
  };

  // A job's place in a queue. The job owns it, so that queueing allocates and looks up nothing
  // while the scheduler is locked. It waits in one batcher at a time, and stays put meanwhile.
  class Ticket {
   public:
    explicit Ticket(ActiveJob* job) : job_(job) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    ActiveJob& job() const { return *job_; }

   private:
    friend class Batcher;

    ActiveJob* job_;
    absl::InlinedVector<Task, 1> tasks_;
    size_t taken_ = 0;  // The tasks before this one have left.
    std::list<Group>::iterator group_;
    Ticket* before_ = nullptr;  // In a ring with its group's other tickets, while it waits.
    Ticket* after_ = nullptr;
  };

  explicit Batcher(const Limits& limits) : limits_(limits) {}

  // All tasks of a ticket have the same key.
  void Add(std::string_view key, const Task& task, absl::Time now);

  // Tasks of one key and different jobs, that fill a batch or have waited for max_delay; otherwise
  // none. They weigh at most max_weight together, unless there is only one.
  std::vector<Task> TakeReadyBatch(absl::Time now);

  // When TakeReadyBatch will next give something, unless more is added.
  absl::Time NextReadyTime() const;

  // Whether the key whose turn it is has a full batch, or has been ready for `patience`.
  bool IsBehind(absl::Time now, absl::Duration patience) const;

  // Takes out a ticket's tasks for the pieces from `first_piece` on. If it has any, it waits here.
  std::vector<Task> Remove(Ticket& ticket, int first_piece);

  std::vector<Task> TakeAll();

  void set_max_delay(absl::Duration max_delay) { limits_.max_delay = max_delay; }
  bool empty() const { return groups_.empty(); }

 private:
  struct Group {
    std::string key;
    absl::Time since;
    int64_t weight = 0;
    int64_t jobs = 0;
    Ticket* first = nullptr;
  };

  bool IsFull(const Group& group) const;
  absl::Time ReadyTime(const Group& group) const;
  // Also ends the group, if the ticket was its last.
  void Unlink(Ticket& ticket);

  Limits limits_;
  std::list<Group> groups_;
  absl::flat_hash_map<std::string_view, std::list<Group>::iterator> by_key_;
};

}  // namespace warpstring
