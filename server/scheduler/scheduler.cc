#include "server/scheduler/scheduler.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/scheduler/active_job.h"
#include "server/scheduler/batch.h"
#include "server/scheduler/batcher.h"
#include "server/scheduler/crew.h"
#include "server/scheduler/planner.h"

namespace warpstring {
namespace {

// A GPU with enough lanes keeps its first for small jobs, so that they never wait for large ones.
// As that one lane takes them all, they also gather into batches before they take more cores.
constexpr int kMinLanesForExpress = 3;
constexpr int64_t kSmallBatchWeight = 256 << 10;
// When small jobs have waited this long, the other lanes help.
constexpr absl::Duration kExpressPatience = absl::Microseconds(50);
// How long one lane for small jobs stays awake after a batch. On the CPU that takes cores to spare.
constexpr absl::Duration kLingerTime = absl::Milliseconds(2);
constexpr int kMinCpuLanesToLinger = 8;
// CPU lanes can fill every core. The threads that feed the GPUs and the network need little, but at
// once.
constexpr int kCpuLaneNiceness = 10;

absl::Status ShuttingDown() {
  return MakeError(absl::StatusCode::kUnavailable, "the server is shutting down; retry on another",
                   {.reason = "DRAINING"});
}

absl::Status Cancelled() {
  return MakeError(absl::StatusCode::kCancelled, "the call was cancelled", {.reason = "CANCELLED"});
}

absl::Status Expired() {
  return MakeError(absl::StatusCode::kDeadlineExceeded, "the deadline passed",
                   {.reason = "DEADLINE_EXCEEDED"});
}

// The tasks that wait for some lanes, and those of the lanes that are idle.
struct Queue {
  Batcher batcher;
  Crew& crew;
  bool suits_all = true;  // Whether any lane of the crew can take them.
};

struct Device {
  std::unique_ptr<Backend> backend;
  Placement placement;
  std::atomic<bool> healthy = true;  // Changes under the lock.
  int busy_lanes = 0;
  std::optional<Queue> tied;  // Of a GPU: the jobs whose state it holds.
};

constexpr int kCpuHome = -1;  // The GPUs count from 0.

}  // namespace

class Scheduler::Impl {
 public:
  Impl(const SchedulerOptions& options, std::unique_ptr<Backend> cpu,
       std::vector<std::unique_ptr<Backend>> gpus, SchedulerObserver& observer, const Clock& clock)
      : options_(options),
        observer_(observer),
        clock_(clock),
        gpu_batch_bytes_(gpus.empty() ? 0 : gpus.front()->batch_bytes()),
        has_express_(!gpus.empty() && gpus.front()->lanes() >= kMinLanesForExpress),
        planner_(options,
                 {.cpu_lanes = cpu->lanes(),
                  .cpu_batch_bytes = cpu->batch_bytes(),
                  .gpu_batch_bytes = gpu_batch_bytes_,
                  .has_express = has_express_},
                 observer),
        cpu_{.backend = std::move(cpu), .placement = Placement::kCpu},
        for_cpu_{.batcher = MakeBatcher(cpu_.backend->batch_bytes()), .crew = cpu_crew_},
        bulk_{.batcher = MakeBatcher(gpu_batch_bytes_), .crew = bulk_crew_},
        express_{.batcher = MakeBatcher(std::min(gpu_batch_bytes_, kSmallBatchWeight)),
                 .crew = express_crew_} {
    for (std::unique_ptr<Backend>& backend : gpus) {
      Device& gpu = gpus_.emplace_back();
      gpu.backend = std::move(backend);
      gpu.placement = Placement::kCuda;
      queues_.push_back(&gpu.tied.emplace(
          Queue{MakeBatcher(gpu_batch_bytes_), bulk_crew_, /*suits_all=*/gpus.size() == 1}));
      bulk_lanes_ += BulkLanesOf(gpu);
    }
    StartLanes(cpu_);
    for (Device& gpu : gpus_) StartLanes(gpu);
    threads_.emplace_back([this] { RunTimer(); });
  }

  ~Impl() {
    Lock lock(mutex_);
    stopping_ = true;
    WakeAll();
    lock.unlock();
    for (std::thread& thread : threads_) thread.join();
    lock.lock();
    for (Queue* queue : queues_) AbortAll(*queue, ShuttingDown());
    UnlockAndAnswer(lock);
  }

  absl::StatusOr<Reservation> Admit(int64_t request_bytes) {
    if (draining_) return ShuttingDown();
    return planner_.Reserve(request_bytes);
  }

  void Submit(Job request, Done done) {
    const auto* stateful = dynamic_cast<const StatefulOperation*>(request.operation.get());
    if (absl::Status refusal = planner_.Accept(request, stateful != nullptr); !refusal.ok()) {
      request.memory.Release();
      done({.status = std::move(refusal)});
      return;
    }
    const absl::Time now = clock_.Now();
    auto [owned, side] =
        stateful != nullptr
            ? planner_.PlanWhole(std::move(request), *stateful, SettleHome(*stateful),
                                 std::move(done), now)
            : planner_.PlanPieces(std::move(request), bulk_lanes_, std::move(done), now);
    ActiveJob& job = *owned;
    job.WatchCancellation([this, &job] { Cancel(job); });

    Lock lock(mutex_);
    job.Enter(std::move(owned));
    ++open_jobs_;
    for (int piece = 0; piece < job.piece_count(); ++piece) Enqueue(job, side, piece, now);
    if (const absl::Time deadline = job.job().deadline; deadline != absl::InfiniteFuture()) {
      deadlines_.emplace(deadline, &job);
      if (deadline < timer_wakes_at_) timer_.Call(1);
    }
    CallLanes(QueueFor(job, side), job.piece_count(), now);
    // A cancellation before this point found the job outside.
    if (job.job().cancel.stop_requested()) Abort(job, Cancelled());
    if (stateful != nullptr && !job.settled() && !HomeOf(job).healthy) Abort(job, StateLost());
    ExpireJobs(now);
    UnlockAndAnswer(lock);
  }

  std::shared_ptr<void> Pin(absl::Span<char> memory) {
    for (Device& gpu : gpus_) {
      if (gpu.healthy) return gpu.backend->Pin(memory);
    }
    return nullptr;
  }

  void Drain() {
    draining_ = true;
    const Lock lock(mutex_);
    for (Queue* queue : queues_) queue->batcher.set_max_delay(absl::ZeroDuration());
    WakeAll();
  }

  void Tick() {
    Lock lock(mutex_);
    ExpireJobs(clock_.Now());
    WakeAll();
    UnlockAndAnswer(lock);
  }

  SchedulerStats stats() const {
    SchedulerStats stats = {.queue_bytes = planner_.queue_bytes(),
                            .unsent_bytes = planner_.unsent_bytes()};
    for (const Device& gpu : gpus_) {
      stats.gpus.push_back({.info = gpu.backend->device().value_or(DeviceInfo()),
                            .healthy = gpu.healthy,
                            .streams = gpu.backend->lanes()});
    }
    const Lock lock(mutex_);
    stats.queue_requests = open_jobs_;
    for (size_t i = 0; i < gpus_.size(); ++i) stats.gpus[i].busy_streams = gpus_[i].busy_lanes;
    return stats;
  }

  const Clock& clock() const { return clock_; }

 private:
  Batcher MakeBatcher(int64_t max_weight) const {
    return Batcher({max_weight, options_.max_batch_requests, options_.max_batch_delay});
  }

  int BulkLanesOf(const Device& gpu) const { return gpu.backend->lanes() - (has_express_ ? 1 : 0); }

  void StartLanes(Device& device) {
    for (int lane = 0; lane < device.backend->lanes(); ++lane) {
      Queue& queue = &device == &cpu_ ? for_cpu_ : has_express_ && lane == 0 ? express_ : bulk_;
      threads_.emplace_back([this, &device, lane, &queue] { RunLane(device, lane, queue); });
    }
  }

  // A new state gets its home at its first job. Holds no lock.
  Placement SettleHome(const StatefulOperation& operation) {
    std::optional<State::Home>& home = operation.state().home;
    if (!options_.route_by_cost || operation.pays_on_gpu()) {
      for (size_t tries = 0; !home && tries < gpus_.size(); ++tries) {
        const auto index = static_cast<int>(homes_given_++ % gpus_.size());
        if (gpus_[index].healthy) home = {index, &gpus_[index].healthy};
      }
    }
    if (!home) home = {kCpuHome, &cpu_.healthy};
    return home->device == kCpuHome ? Placement::kCpu : Placement::kCuda;
  }

  void Cancel(ActiveJob& job) {
    Lock lock(mutex_);
    if (job.inside()) Abort(job, Cancelled());
    UnlockAndAnswer(lock);
  }

  void RunTimer() {
    Lock lock(mutex_);
    while (!stopping_) {
      timer_wakes_at_ = deadlines_.empty() ? absl::InfiniteFuture() : deadlines_.begin()->first;
      timer_.Sleep(lock, timer_wakes_at_ - clock_.Now());
      ExpireJobs(clock_.Now());
      UnlockAndAnswer(lock);
      lock.lock();
    }
  }

  void RunLane(Device& device, int lane, Queue& own) {
    if (&device == &cpu_ && !gpus_.empty()) std::ignore = nice(kCpuLaneNiceness);  // This thread's.
    const bool may_linger =
        &own == &express_ || (&own == &for_cpu_ && cpu_.backend->lanes() >= kMinCpuLanesToLinger);
    const Queue* last = nullptr;  // Of the last batch, unless the lane has waited since.
    Queue* const tied = &own == &bulk_ ? &*device.tied : nullptr;
    bool tied_is_next = false;
    Lock lock(mutex_);
    while (!stopping_ && device.healthy) {
      const absl::Time now = clock_.Now();
      ExpireJobs(now);
      if (settled_.empty()) {
        const absl::Time tied_ready =
            tied != nullptr ? tied->batcher.NextReadyTime() : absl::InfiniteFuture();
        // A lane that helps with small jobs still gives its own queues every other turn.
        const bool helps = &own == &bulk_ && express_.batcher.IsBehind(now, kExpressPatience) &&
                           (last != &express_ || (bulk_.batcher.empty() && tied_ready > now));
        const bool takes_tied = tied_ready <= now && (tied_is_next || bulk_.batcher.empty());
        Queue& queue = helps ? express_ : takes_tied ? *tied : own;
        if (!helps) tied_is_next = !takes_tied;
        const Batch batch = StartBatch(queue, now);
        if (batch.tasks.empty()) {
          const absl::Duration idle = std::min(own.batcher.NextReadyTime(), tied_ready) - now;
          if (std::exchange(last, nullptr) == &own && may_linger && !own.crew.lingering()) {
            own.crew.Linger(lock, std::min(idle, kLingerTime));
          } else {
            own.crew.Sleep(lock, idle);
          }
          continue;
        }
        last = &queue;
        // One call may have stood for both of its queues.
        if (&queue == tied && !bulk_.batcher.empty()) CallLanes(bulk_, 1, now);
        if (&queue != tied && tied_ready <= now) CallLanes(*tied, 1, now);
        Execute(device, lane, batch, lock);
      }
      UnlockAndAnswer(lock);
      lock.lock();
    }
    own.crew.CallAll();  // If its GPU has failed, this lane may have taken a call for the others.
  }

  // Releases the lock meanwhile.
  void Execute(Device& device, int lane, const Batch& batch, Lock& lock) {
    ++device.busy_lanes;
    lock.unlock();
    const absl::Status status = batch.Run(*device.backend, lane, device.placement, observer_);
    if (!status.ok() && &device != &cpu_) GiveUpOn(device, status);
    batch.Collect(observer_);
    const absl::Time end = clock_.Now();
    lock.lock();
    --device.busy_lanes;
    EndBatch(device.placement, batch, end);
  }

  // Holds no lock.
  void GiveUpOn(Device& gpu, const absl::Status& cause) {
    Lock lock(mutex_);
    if (!gpu.healthy.exchange(false)) return;
    int moved = 0;
    bulk_lanes_ -= BulkLanesOf(gpu);
    if (bulk_lanes_ == 0) {
      for (Queue* queue : {&bulk_, &express_}) {
        for (const Batcher::Task& task : queue->batcher.TakeAll()) {
          Enqueue(task.ticket->job(), Placement::kCpu, task.piece, clock_.Now());
          ++moved;
        }
      }
    }
    AbortAll(*gpu.tied, StateLost());
    WakeAll();
    UnlockAndAnswer(lock);
    const DeviceInfo info = gpu.backend->device().value_or(DeviceInfo());
    observer_.OnDeviceFailure(
        {cause.code(), absl::StrCat("device ", info.label(), ": ", cause.message())});
    for (int i = 0; i < moved; ++i) observer_.OnFallback("device_fault");
  }

  // The functions from here on need the lock.

  void WakeAll() {
    for (Crew* crew : {&for_cpu_.crew, &bulk_.crew, &express_.crew, &timer_}) crew->CallAll();
  }

  Device& HomeOf(const ActiveJob& job) {
    const int device = job.stateful()->state().home->device;
    return device == kCpuHome ? cpu_ : gpus_[device];
  }

  Queue& GpuQueueFor(const ActiveJob& job) {
    if (job.stateful() != nullptr && HomeOf(job).tied) return *HomeOf(job).tied;
    return job.small() ? express_ : bulk_;
  }

  // The last GPU may have failed since the side was chosen. A job with state cannot move even then.
  Queue& QueueFor(const ActiveJob& job, Placement side) {
    const bool moves = bulk_lanes_ == 0 && job.stateful() == nullptr;
    return side == Placement::kCpu || moves ? for_cpu_ : GpuQueueFor(job);
  }

  void Enqueue(ActiveJob& job, Placement side, int piece, absl::Time now) {
    Queue& queue = QueueFor(job, side);
    queue.batcher.Add(job.job().operation->key(),
                      job.TaskFor(&queue == &for_cpu_ ? Placement::kCpu : side, piece), now);
  }

  std::vector<Batcher::Task> Dequeue(ActiveJob& job, Placement side, int first_piece) {
    Queue& queue = side == Placement::kCpu ? for_cpu_ : GpuQueueFor(job);
    return queue.batcher.Remove(job.ticket(side), first_piece);
  }

  void CallLanes(Queue& queue, int lanes, absl::Time now) {
    queue.crew.Call(queue.suits_all ? lanes : bulk_lanes_.load());
    if (&queue == &express_ && queue.batcher.IsBehind(now, kExpressPatience)) bulk_.crew.Call(1);
  }

  Batch StartBatch(Queue& queue, absl::Time now) {
    Batch batch = {.tasks = queue.batcher.TakeReadyBatch(now)};
    if (batch.tasks.empty()) return batch;
    batch.pieces.reserve(batch.tasks.size());
    for (const Batcher::Task& task : batch.tasks) {
      ActiveJob& job = task.ticket->job();
      job.OnBatchStart(static_cast<int>(batch.tasks.size()), now);
      batch.pieces.push_back(&job.piece(task.piece));
    }
    if (!queue.batcher.empty()) CallLanes(queue, 1, now);
    return batch;
  }

  void EndBatch(Placement side, const Batch& batch, absl::Time now) {
    for (const Batcher::Task& task : batch.tasks) {
      ActiveJob& job = task.ticket->job();
      Piece& piece = job.piece(task.piece);
      if (piece.outcome.fallback_reason == nullptr) {
        job.OnPieceDone(task.piece, side, now);
      } else {
        piece.Reset();
        Enqueue(job, Placement::kCpu, task.piece, now);
        for_cpu_.crew.Call(1);
      }
      if (job.GiveUpTrial(side, now)) {
        const Placement other = side == Placement::kCpu ? Placement::kCuda : Placement::kCpu;
        for (const Batcher::Task& left : Dequeue(job, side, 0))
          Enqueue(job, other, left.piece, now);
        QueueFor(job, other).crew.CallAll();
      }
      Review(job);
    }
  }

  void Abort(ActiveJob& job, const absl::Status& cause) {
    job.Abort(cause);
    Review(job);
  }

  void AbortAll(Queue& queue, const absl::Status& cause) {
    for (const Batcher::Task& task : queue.batcher.TakeAll()) {
      task.ticket->job().OnPiecesDropped(1);
      Abort(task.ticket->job(), cause);
    }
  }

  void ExpireJobs(absl::Time now) {
    while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
      Abort(*deadlines_.extract(deadlines_.begin()).value().second, Expired());
    }
  }

  // Drops the job's unwanted pieces from the queues, and retires it if that was its last.
  void Review(ActiveJob& job) {
    if (job.wanted_pieces() < job.piece_count()) {
      for (const Placement side : {Placement::kCpu, Placement::kCuda}) {
        job.OnPiecesDropped(std::ssize(Dequeue(job, side, job.wanted_pieces())));
      }
    }
    if (!job.settled()) return;
    if (!deadlines_.empty()) deadlines_.erase({job.job().deadline, &job});
    --open_jobs_;
    settled_.push_back(job.Leave());
  }

  // Everything that can settle a job releases the lock this way.
  void UnlockAndAnswer(Lock& lock) {
    std::vector<std::unique_ptr<ActiveJob>> settled = std::exchange(settled_, {});
    const absl::Time now = settled.empty() ? absl::Time() : clock_.Now();
    lock.unlock();  // The last answer may be followed by the scheduler's end.
    for (std::unique_ptr<ActiveJob>& job : settled) ActiveJob::Finish(std::move(job), now);
  }

  const SchedulerOptions options_;
  SchedulerObserver& observer_;
  const Clock& clock_;
  const int64_t gpu_batch_bytes_;
  const bool has_express_;
  std::atomic<bool> draining_ = false;
  std::atomic<int> bulk_lanes_ = 0;  // Of the healthy GPUs. Changes under the lock.
  std::atomic<size_t> homes_given_ = 0;
  Planner planner_;

  alignas(64) mutable BriefMutex mutex_;  // Guards what follows, except for the back ends.
  int64_t open_jobs_ = 0;
  std::vector<std::unique_ptr<ActiveJob>> settled_;  // Empty whenever the lock is free.
  std::set<std::pair<absl::Time, ActiveJob*>> deadlines_;
  absl::Time timer_wakes_at_ = absl::InfiniteFuture();
  bool stopping_ = false;
  Crew cpu_crew_;
  Crew bulk_crew_;
  Crew express_crew_;
  Device cpu_;
  std::deque<Device> gpus_;
  Queue for_cpu_;
  Queue bulk_;
  Queue express_;
  std::vector<Queue*> queues_ = {&for_cpu_, &bulk_, &express_};  // And the tied ones.
  Crew timer_;

  std::vector<std::thread> threads_;
};

Scheduler::Scheduler(const SchedulerOptions& options, std::unique_ptr<Backend> cpu,
                     std::vector<std::unique_ptr<Backend>> gpus, SchedulerObserver& observer,
                     const Clock& clock)
    : impl_(std::make_unique<Impl>(options, std::move(cpu), std::move(gpus), observer, clock)) {}

Scheduler::~Scheduler() = default;

absl::StatusOr<Reservation> Scheduler::Admit(int64_t request_bytes) {
  return impl_->Admit(request_bytes);
}

void Scheduler::Submit(Job job, Done done) { impl_->Submit(std::move(job), std::move(done)); }
std::shared_ptr<void> Scheduler::Pin(absl::Span<char> memory) { return impl_->Pin(memory); }
void Scheduler::Drain() { impl_->Drain(); }
void Scheduler::Tick() { impl_->Tick(); }
SchedulerStats Scheduler::stats() const { return impl_->stats(); }
const Clock& Scheduler::clock() const { return impl_->clock(); }

}  // namespace warpstring
