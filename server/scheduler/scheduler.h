#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/backend/backend.h"
#include "server/scheduler/account.h"
#include "server/scheduler/clock.h"
#include "server/scheduler/job.h"
#include "server/scheduler/observer.h"

namespace warpstring {

// No size but the queue's and that of unsent replies may exceed kMaxBufferBytes.
struct SchedulerOptions {
  int64_t max_row_bytes = int64_t{64} << 20;
  int64_t max_response_bytes = int64_t{256} << 20;  // Bounds intermediate results too.
  int64_t max_queue_bytes = int64_t{1} << 30;
  int64_t max_unsent_bytes = int64_t{2} << 30;
  // How long a batch that is not full waits for company although a lane is idle.
  absl::Duration max_batch_delay = absl::ZeroDuration();
  // Bounds a batch's pieces, and so how long its lane spends answering their jobs.
  int max_batch_requests = 1024;
  // Whether a job goes where it should finish first. Otherwise the GPUs take all that they can.
  bool route_by_cost = false;
};

struct SchedulerStats {
  struct Gpu {
    DeviceInfo info;
    bool healthy = true;
    int streams = 0;
    int busy_streams = 0;
  };

  int64_t queue_bytes = 0;     // Admitted and not yet answered.
  int64_t queue_requests = 0;  // Submitted and not yet answered.
  int64_t unsent_bytes = 0;
  std::vector<Gpu> gpus;
};

// Cuts jobs into pieces, gathers pieces into batches, and drives each lane of the back ends from a
// thread of its own. The healthy GPUs share one queue, and whatever they cannot finish runs again
// on the CPU. Thread-safe.
class Scheduler {
 public:
  // Every admitted request counts as at least this much, which bounds the number of small ones.
  static constexpr int64_t kMinRequestBytes = 4096;

  // The GPUs are alike in lanes and batch size. The observer and the clock must outlive the
  // scheduler.
  Scheduler(const SchedulerOptions& options, std::unique_ptr<Backend> cpu,
            std::vector<std::unique_ptr<Backend>> gpus, SchedulerObserver& observer,
            const Clock& clock = SteadyClock());

  // Waits for running batches, and answers the jobs that still wait with UNAVAILABLE.
  ~Scheduler();

  // A CPU back end of one lane, for when long pieces hold all the others. It then takes the light
  // work of the clients that have none of those pieces. Call this at most once, before any job.
  void AddSpareLane(std::unique_ptr<Backend> spare);

  // Reserves room in the queue for a request of this size; call it before any costly decoding.
  // UNAVAILABLE, which is worth a retry, when the queue or the client's share of it is full.
  // RESOURCE_EXHAUSTED when the request could never fit.
  absl::StatusOr<Admission> Admit(Account* client, int64_t request_bytes);
  // The same with no regard to shares.
  absl::StatusOr<Reservation> Admit(int64_t request_bytes);

  // For a request that has yet to arrive: UNAVAILABLE if the client's last few were refused, and
  // the smallest of them still would be.
  absl::Status CheckProspects(const Account& client);

  // Never blocks on other work. A job that is cancelled or passes its deadline starts no further
  // piece, and is answered as soon as its running pieces end. The client must outlive the answer's
  // quota.
  void Submit(Job job, Done done, Account* client = nullptr);

  // Lets the GPUs copy straight from and to this memory for as long as the handle lives, which must
  // be less than the scheduler. Null if none can. Making and dropping a handle both block.
  std::shared_ptr<void> Pin(absl::Span<char> memory);

  // From now on no job waits for company.
  void Drain();

  // Acts on the clock's present time. The scheduler does so by itself as real time passes; whoever
  // moves an injected clock calls this.
  void Tick();

  SchedulerStats stats() const;
  const Clock& clock() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace warpstring
