#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/time/time.h"
#include "server/scheduler/active_job.h"
#include "server/scheduler/batcher.h"
#include "server/scheduler/crew.h"
#include "server/scheduler/scheduler.h"

namespace warpstring {

// The tasks that wait for some lanes, and those of the lanes that are idle.
struct Queue {
  Batcher batcher;
  Crew& crew;
  bool suits_all = true;  // Whether any lane of the crew can take them.
};

// The home of a state that is on no GPU. The GPUs count from 0.
inline constexpr int kCpuHome = -1;

// All of the scheduler's queues: which one a piece waits in, and which one a lane serves next.
// Every call needs the scheduler's lock.
class Queues {
 public:
  // A lane's place among the queues.
  struct Seat {
    Queue& own;
    Queue* tied = nullptr;        // For a bulk lane, that of its GPU.
    const Queue* last = nullptr;  // Of its last batch, unless it has waited since.
    bool tied_is_next = false;
  };

  // `bulk_lanes` counts those of the healthy GPUs, and changes under the lock.
  Queues(const SchedulerOptions& options, int64_t cpu_batch_bytes, int64_t gpu_batch_bytes,
         size_t gpus, const std::atomic<int>& bulk_lanes);

  Queue& cpu() { return cpu_; }
  Queue& bulk() { return bulk_; }
  Queue& express() { return express_; }
  Queue& tied(int gpu) { return tied_[gpu]; }  // For the jobs whose state that GPU holds.
  const std::vector<Queue*>& all() { return all_; }

  // The last GPU may have failed since the side was chosen. A job with state cannot move even then.
  Queue& For(const ActiveJob& job, Placement side);

  void Add(ActiveJob& job, Placement side, int piece, absl::Time now);
  std::vector<Batcher::Task> Remove(ActiveJob& job, Placement side, int first_piece);

  // The lane's next batch, for which it must not wait if there is one. Calls lanes for the rest.
  std::vector<Batcher::Task> TakeFor(Seat& seat, absl::Time now);
  // When that will next give something, unless more is added.
  static absl::Time NextReadyTime(const Seat& seat);

  void CallLanes(Queue& queue, int lanes, absl::Time now);
  void CallAllLanes();

 private:
  Queue& OnGpu(const ActiveJob& job);

  const std::atomic<int>& bulk_lanes_;
  Crew cpu_crew_;
  Crew bulk_crew_;
  Crew express_crew_;
  Queue cpu_;
  Queue bulk_;
  Queue express_;
  std::deque<Queue> tied_;
  std::vector<Queue*> all_ = {&cpu_, &bulk_, &express_};
};

}  // namespace warpstring
