#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"
#include "server/scheduler/ring.h"

namespace warpstring {

struct Account;
class ActiveJob;

// One queue: the policy that decides which pieces run together and when. It has no threads, locks
// or clock of its own.
//
// Clients take turns, a batch each. So do the keys of a client, and the jobs of such a key give a
// piece each, as a rule. Other clients' jobs with that key fill the batch, in turn too. So a
// request waits for one batch of each other client, however many jobs or keys that client has.
class Batcher {
  struct Line;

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

  // A job's place in a queue. The job owns it, so that joining jobs of the same client and key
  // allocates nothing while the scheduler is locked. It waits in one batcher at a time, and stays
  // put meanwhile.
  class Ticket {
   public:
    explicit Ticket(ActiveJob* job, const Account* client = nullptr) : job_(job), client_(client) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    ActiveJob& job() const { return *job_; }

    // For pieces that were cut for smaller batches: each turn then takes as many as weigh this.
    void set_turn_weight(int64_t weight) { turn_weight_ = weight; }

   private:
    friend class Batcher;

    ActiveJob* job_;
    const Account* client_;
    absl::InlinedVector<Task, 1> tasks_;
    int64_t turn_weight_ = 0;
    size_t taken_ = 0;      // The tasks before this one have left.
    Line* line_ = nullptr;  // While it waits.
    RingLink<Ticket> in_line_;
  };

  explicit Batcher(const Limits& limits) : limits_(limits) {}

  // All tasks of a ticket have the same key.
  void Add(std::string_view key, const Task& task, absl::Time now);

  // A turn of each of some jobs with one key, if they fill a batch or have waited for max_delay;
  // otherwise none. The tasks weigh at most max_weight together, unless there is only one.
  std::vector<Task> TakeReadyBatch(absl::Time now);

  // The same from only one client: the first for which `suits` holds, and whose next task is no
  // heavier than a batch.
  std::vector<Task> TakeReadyBatchOf(const std::function<bool(const Account*)>& suits,
                                     absl::Time now);

  // When TakeReadyBatch will next give something, unless more is added.
  absl::Time NextReadyTime() const;

  // Whether the key whose turn it is has a full batch, or has been ready for `patience`.
  bool IsBehind(absl::Time now, absl::Duration patience) const;

  // Takes out a ticket's tasks for the pieces from `first_piece` on. If it has any, it waits here.
  std::vector<Task> Remove(Ticket& ticket, int first_piece);

  std::vector<Task> TakeAll();

  void set_max_delay(absl::Duration max_delay) { limits_.max_delay = max_delay; }
  bool empty() const { return parties_.empty(); }

 private:
  struct Group;
  struct Party;

  // The jobs of one client with one key. Adding one only reads this, so it stays in every core's
  // cache.
  struct Line {
    Group* group = nullptr;
    Party* party = nullptr;
    Ring<Ticket, &Ticket::in_line_> tickets;
    RingLink<Line> in_group;
    RingLink<Line> in_party;
  };

  // The lines of one key.
  struct Group {
    std::string key;
    absl::Time since;
    int64_t weight = 0;
    int64_t jobs = 0;
    Ring<Line, &Line::in_group> lines;
    int64_t line_count = 0;
    RingLink<Group> in_queue;
  };

  // The lines of one client.
  struct Party {
    const Account* client = nullptr;
    Ring<Line, &Line::in_party> lines;
    RingLink<Party> in_queue;
  };

  // A line that has a part in the batch being made, and the last of its jobs that may.
  struct Source {
    Line* line;
    const Ticket* last;  // Null once that one has.
  };

  bool IsFull(const Group& group) const;
  absl::Time ReadyTime(const Group& group) const;
  Line* ReadyLine(const Party& party, absl::Time now) const;
  std::vector<Task> TakeTurn(Line& leader, bool with_others);

  Line& LineFor(std::string_view key, const Account* client, absl::Time now);
  // Also ends its line, group and party, if the ticket was their last.
  void Unlink(Ticket& ticket);

  Limits limits_;
  Ring<Group, &Group::in_queue> groups_;
  Ring<Party, &Party::in_queue> parties_;
  absl::flat_hash_map<std::string_view, std::unique_ptr<Group>> by_key_;
  absl::flat_hash_map<const Account*, std::unique_ptr<Party>> by_client_;
  absl::flat_hash_map<std::pair<const Group*, const Account*>, std::unique_ptr<Line>> lines_;
  std::vector<Source> sources_;  // Kept only for its memory.
};

}  // namespace warpstring
