#include "server/scheduler/queues.h"

#include <algorithm>

namespace warpstring {
namespace {

// As one lane takes all small jobs, they gather into batches before they take more cores.
constexpr int64_t kSmallBatchWeight = 256 << 10;
// When small jobs have waited this long, the other lanes help.
constexpr absl::Duration kExpressPatience = absl::Microseconds(50);

Batcher MakeBatcher(const SchedulerOptions& options, int64_t max_weight) {
  return Batcher({max_weight, options.max_batch_requests, options.max_batch_delay});
}

absl::Time TiedReadyTime(const Queues::Seat& seat) {
  return seat.tied != nullptr ? seat.tied->batcher.NextReadyTime() : absl::InfiniteFuture();
}

}  // namespace

Queues::Queues(const SchedulerOptions& options, int64_t cpu_batch_bytes, int64_t gpu_batch_bytes,
               size_t gpus, const std::atomic<int>& bulk_lanes)
    : bulk_lanes_(bulk_lanes),
      cpu_{MakeBatcher(options, cpu_batch_bytes), cpu_crew_},
      bulk_{MakeBatcher(options, gpu_batch_bytes), bulk_crew_},
      express_{MakeBatcher(options, std::min(gpu_batch_bytes, kSmallBatchWeight)), express_crew_} {
  for (size_t gpu = 0; gpu < gpus; ++gpu) {
    all_.push_back(&tied_.emplace_back(
        Queue{MakeBatcher(options, gpu_batch_bytes), bulk_crew_, /*suits_all=*/gpus == 1}));
  }
}

Queue& Queues::OnGpu(const ActiveJob& job) {
  const int home = job.stateful() != nullptr ? job.stateful()->state().home->device : kCpuHome;
  if (home != kCpuHome) return tied_[home];
  return job.small() ? express_ : bulk_;
}

Queue& Queues::For(const ActiveJob& job, Placement side) {
  const bool moves = bulk_lanes_ == 0 && job.stateful() == nullptr;
  return side == Placement::kCpu || moves ? cpu_ : OnGpu(job);
}

void Queues::Add(ActiveJob& job, Placement side, int piece, absl::Time now) {
  Queue& queue = For(job, side);
  queue.batcher.Add(job.job().operation->key(),
                    job.TaskFor(&queue == &cpu_ ? Placement::kCpu : side, piece), now);
}

std::vector<Batcher::Task> Queues::Remove(ActiveJob& job, Placement side, int first_piece) {
  Queue& queue = side == Placement::kCpu ? cpu_ : OnGpu(job);
  return queue.batcher.Remove(job.ticket(side), first_piece);
}

std::vector<Batcher::Task> Queues::TakeFor(Seat& seat, absl::Time now) {
  const bool tied_is_ready = TiedReadyTime(seat) <= now;
  // A lane that helps with small jobs still gives its own queues every other turn.
  const bool helps = &seat.own == &bulk_ && express_.batcher.IsBehind(now, kExpressPatience) &&
                     (seat.last != &express_ || (bulk_.batcher.empty() && !tied_is_ready));
  const bool takes_tied = tied_is_ready && (seat.tied_is_next || bulk_.batcher.empty());
  Queue& queue = helps ? express_ : takes_tied ? *seat.tied : seat.own;
  if (!helps) seat.tied_is_next = !takes_tied;
  std::vector<Batcher::Task> tasks = queue.batcher.TakeReadyBatch(now);
  if (tasks.empty()) return tasks;
  seat.last = &queue;
  if (!queue.batcher.empty()) CallLanes(queue, 1, now);
  // One call may have stood for both of its queues.
  if (&queue == seat.tied && !bulk_.batcher.empty()) CallLanes(bulk_, 1, now);
  if (&queue != seat.tied && tied_is_ready) CallLanes(*seat.tied, 1, now);
  return tasks;
}

absl::Time Queues::NextReadyTime(const Seat& seat) {
  return std::min(seat.own.batcher.NextReadyTime(), TiedReadyTime(seat));
}

void Queues::CallLanes(Queue& queue, int lanes, absl::Time now) {
  queue.crew.Call(queue.suits_all ? lanes : bulk_lanes_.load());
  if (&queue == &express_ && queue.batcher.IsBehind(now, kExpressPatience)) bulk_crew_.Call(1);
}

void Queues::CallAllLanes() {
  for (Crew* crew : {&cpu_crew_, &bulk_crew_, &express_crew_}) crew->CallAll();
}

}  // namespace warpstring
