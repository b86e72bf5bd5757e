#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kernels/core/budget.h"
#include "kernels/core/state.h"
#include "server/scheduler/active_job.h"
#include "server/scheduler/job.h"
#include "server/scheduler/observer.h"
#include "server/scheduler/queue_room.h"
#include "server/scheduler/router.h"
#include "server/scheduler/scheduler.h"

namespace warpstring {

// What happens to a job before it enters a queue, and so without the scheduler's lock: it is held
// against the limits, given a side and cut up. It must outlive its jobs. Thread-safe.
class Planner {
 public:
  struct Backends {
    int cpu_lanes;
    int64_t cpu_batch_bytes;
    int64_t gpu_batch_bytes;
    bool has_express;  // Whether each GPU keeps a lane for small jobs.
  };

  Planner(const SchedulerOptions& options, const Backends& backends, QueueRoom& room,
          SchedulerObserver& observer);

  // An error means that the job must not run. Otherwise its reservation may have grown.
  absl::Status Accept(Job& job, bool stateful, Account* client);

  // `bulk_lanes` are those of the healthy GPUs that take jobs of any size.
  std::unique_ptr<ActiveJob> PlanPieces(Job request, Account* client, int bulk_lanes, Done done,
                                        absl::Time now);

  // For a job that runs whole, on the side that holds its state.
  std::unique_ptr<ActiveJob> PlanWhole(Job request, Account* client,
                                       const StatefulOperation& operation, Placement side,
                                       Done done, absl::Time now);

  int64_t unsent_bytes() const { return reply_budget_.used(); }

 private:
  absl::Status AdmitPieces(Job& job, Account* client);
  int64_t MaxStepBytes(const Job& job) const;

  const SchedulerOptions options_;
  const Backends backends_;
  QueueRoom& room_;
  SchedulerObserver& observer_;
  // Every job changes these, from several cores, so each has a cache line of its own.
  alignas(64) Budget reply_budget_;
  alignas(64) Router router_;
};

}  // namespace warpstring
