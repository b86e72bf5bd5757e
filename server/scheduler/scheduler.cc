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
#include "server/scheduler/queue_room.h"
#include "server/scheduler/queues.h"

namespace warpstring {
namespace {

// A GPU with enough lanes keeps its first for small jobs, so that they never wait for large ones.
constexpr int kMinLanesForExpress = 3;
// How long one lane for small jobs stays awake after a batch. On the CPU that takes cores to spare.
constexpr absl::Duration kLingerTime = absl::Milliseconds(2);
constexpr int kMinCpuLanesToLinger = 8;
// CPU lanes can fill every core. The threads that feed the GPUs and the network need little, but at
// once.
constexpr int kCpuLaneNiceness = 10;
// The spare lane works once no other CPU lane has begun a batch for this long.
constexpr absl::Duration kStuckTime = absl::Milliseconds(10);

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

struct Device {
  std::unique_ptr<Backend> backend;
  Placement placement;
  std::atomic<bool> healthy = true;  // Changes under the lock.
  int busy_lanes = 0;
  Queue* tied = nullptr;  // Of a GPU.
};

}  // namespace

class Scheduler::Impl {
 public:
  Impl(const SchedulerOptions& options, std::unique_ptr<Backend> cpu,
       std::vector<std::unique_ptr<Backend>> gpus, SchedulerObserver& observer, const Clock& clock)
      : options_(options),
        observer_(observer),
        clock_(clock),
        cpu_lanes_(cpu->lanes()),
        gpu_batch_bytes_(gpus.empty() ? 0 : gpus.front()->batch_bytes()),
        has_express_(!gpus.empty() && gpus.front()->lanes() >= kMinLanesForExpress),
        room_(options.max_queue_bytes, clock),
        planner_(options,
                 {.cpu_lanes = cpu_lanes_,
                  .cpu_batch_bytes = cpu->batch_bytes(),
                  .gpu_batch_bytes = gpu_batch_bytes_,
                  .has_express = has_express_},
                 room_, observer),
        cpu_{.backend = std::move(cpu), .placement = Placement::kCpu},
        queues_(options, cpu_.backend->batch_bytes(), gpu_batch_bytes_, gpus.size(), bulk_lanes_) {
    for (std::unique_ptr<Backend>& backend : gpus) {
      Device& gpu = gpus_.emplace_back();
      gpu.backend = std::move(backend);
      gpu.placement = Placement::kCuda;
      gpu.tied = &queues_.tied(static_cast<int>(gpus_.size()) - 1);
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
    for (Queue* queue : queues_.all()) AbortAll(*queue, ShuttingDown());
    UnlockAndAnswer(lock);
  }

  void AddSpareLane(std::unique_ptr<Backend> backend) {
    spare_.backend = std::move(backend);
    threads_.emplace_back([this] { RunSpareLane(); });
  }

  QueueRoom& room() { return room_; }

  void Submit(Job request, Done done, Account* client) {
    const auto* stateful = dynamic_cast<const StatefulOperation*>(request.operation.get());
    if (absl::Status refusal = planner_.Accept(request, stateful != nullptr, client);
        !refusal.ok()) {
      request.memory.Release();
      done({.status = std::move(refusal)});
      return;
    }
    const absl::Time now = clock_.Now();
    std::unique_ptr<ActiveJob> job =
        stateful != nullptr
            ? planner_.PlanWhole(std::move(request), client, *stateful, SettleHome(*stateful),
                                 std::move(done), now)
            : planner_.PlanPieces(std::move(request), client, bulk_lanes_, std::move(done), now);
    job->WatchCancellation([this, &watched = *job] { Cancel(watched); });
    if (!inbox_.Post(std::move(job))) return;

    Lock lock(mutex_);
    inbox_.Deliver([&](std::unique_ptr<ActiveJob> posted) { Enter(std::move(posted), now); });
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
    const Lock lock(mutex_);
    for (Queue* queue : queues_.all()) queue->batcher.set_max_delay(absl::ZeroDuration());
    WakeAll();
  }

  void Tick() {
    Lock lock(mutex_);
    ExpireJobs(clock_.Now());
    WakeAll();
    UnlockAndAnswer(lock);
  }

  SchedulerStats stats() const {
    SchedulerStats stats = {.queue_bytes = room_.used(), .unsent_bytes = planner_.unsent_bytes()};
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
  int BulkLanesOf(const Device& gpu) const { return gpu.backend->lanes() - (has_express_ ? 1 : 0); }

  void StartLanes(Device& device) {
    for (int lane = 0; lane < device.backend->lanes(); ++lane) {
      const Queues::Seat seat = &device == &cpu_ ? Queues::Seat{queues_.cpu()}
                                : has_express_ && lane == 0
                                    ? Queues::Seat{queues_.express()}
                                    : Queues::Seat{queues_.bulk(), device.tied};
      threads_.emplace_back([this, &device, lane, seat] { RunLane(device, lane, seat); });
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

  void RunLane(Device& device, int lane, Queues::Seat seat) {
    const bool on_cpu = &device == &cpu_;
    if (on_cpu && !gpus_.empty()) std::ignore = nice(kCpuLaneNiceness);  // This thread's.
    const bool may_linger =
        on_cpu ? cpu_lanes_ >= kMinCpuLanesToLinger : &seat.own == &queues_.express();
    Crew& crew = seat.own.crew;
    Lock lock(mutex_);
    while (!stopping_ && device.healthy) {
      const absl::Time now = clock_.Now();
      ExpireJobs(now);
      if (settled_.empty()) {
        std::vector<Batcher::Task> tasks = queues_.TakeFor(seat, now);
        if (tasks.empty()) {
          const absl::Duration idle = Queues::NextReadyTime(seat) - now;
          if (std::exchange(seat.last, nullptr) == &seat.own && may_linger && !crew.lingering()) {
            crew.Linger(lock, std::min(idle, kLingerTime));
          } else {
            crew.Sleep(lock, idle);
          }
          continue;
        }
        if (on_cpu) cpu_began_at_ = now;
        Execute(device, lane, std::move(tasks), now, lock);
      }
      UnlockAndAnswer(lock);
      lock.lock();
    }
    crew.CallAll();  // If its GPU has failed, this lane may have taken a call for the others.
  }

  // A row is never cut, so one client's rows could hold every CPU lane for seconds.
  void RunSpareLane() {
    const auto holds_no_lane = [](const Account* client) {
      return client != nullptr && client->pieces_on_cpu == 0;
    };
    Lock lock(mutex_);
    while (!stopping_) {
      const absl::Time now = clock_.Now();
      ExpireJobs(now);
      if (settled_.empty()) {
        const bool all_busy = cpu_.busy_lanes == cpu_lanes_;
        const bool stuck = all_busy && now - cpu_began_at_ >= kStuckTime;
        std::vector<Batcher::Task> tasks;
        if (stuck) tasks = queues_.cpu().batcher.TakeReadyBatchOf(holds_no_lane, now);
        if (tasks.empty()) {
          // It looks again by itself while the others may be stuck, so that jobs need not call it.
          spare_is_off_ = !all_busy && now - cpu_began_at_ >= kStuckTime;
          spare_crew_.Sleep(lock, spare_is_off_ ? absl::InfiniteDuration() : kStuckTime);
          continue;
        }
        Execute(spare_, 0, std::move(tasks), now, lock);
      }
      UnlockAndAnswer(lock);
      lock.lock();
    }
  }

  // Releases the lock meanwhile.
  void Execute(Device& device, int lane, std::vector<Batcher::Task> tasks, absl::Time now,
               Lock& lock) {
    const bool on_cpu = device.placement == Placement::kCpu;
    Batch batch = {.tasks = std::move(tasks)};
    batch.pieces.reserve(batch.tasks.size());
    const int requests = batch.requests();
    for (const Batcher::Task& task : batch.tasks) {
      ActiveJob& job = task.ticket->job();
      job.OnBatchStart(requests, now);
      batch.pieces.push_back(&job.piece(task.piece));
      if (on_cpu && job.client() != nullptr) ++job.client()->pieces_on_cpu;
    }
    if (++device.busy_lanes == cpu_lanes_ && on_cpu && std::exchange(spare_is_off_, false)) {
      spare_crew_.Call(1);
    }
    lock.unlock();
    const absl::Status status = batch.Run(*device.backend, lane, device.placement, observer_);
    if (!status.ok() && !on_cpu) GiveUpOn(device, status);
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
      for (Queue* queue : {&queues_.bulk(), &queues_.express()}) {
        for (const Batcher::Task& task : queue->batcher.TakeAll()) {
          queues_.Add(task.ticket->job(), Placement::kCpu, task.piece, clock_.Now());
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
    queues_.CallAllLanes();
    spare_crew_.CallAll();
    timer_.CallAll();
  }

  Device& HomeOf(const ActiveJob& job) {
    const int device = job.stateful()->state().home->device;
    return device == kCpuHome ? cpu_ : gpus_[device];
  }

  void Enter(std::unique_ptr<ActiveJob> owned, absl::Time now) {
    ActiveJob& job = *owned;
    job.Enter(std::move(owned));
    ++open_jobs_;
    const Placement side = job.first_side();
    for (int piece = 0; piece < job.piece_count(); ++piece) queues_.Add(job, side, piece, now);
    if (const absl::Time deadline = job.job().deadline; deadline != absl::InfiniteFuture()) {
      deadlines_.emplace(deadline, &job);
      if (deadline < timer_wakes_at_) timer_.Call(1);
    }
    queues_.CallLanes(queues_.For(job, side), job.piece_count(), now);
    // A cancellation before this point found the job outside.
    if (job.job().cancel.stop_requested()) Abort(job, Cancelled());
    if (job.stateful() != nullptr && !job.settled() && !HomeOf(job).healthy) {
      Abort(job, StateLost());
    }
  }

  void EndBatch(Placement side, const Batch& batch, absl::Time now) {
    for (const Batcher::Task& task : batch.tasks) {
      ActiveJob& job = task.ticket->job();
      if (side == Placement::kCpu && job.client() != nullptr) --job.client()->pieces_on_cpu;
      Piece& piece = job.piece(task.piece);
      if (piece.outcome.fallback_reason == nullptr) {
        job.OnPieceDone(task.piece, side, now);
      } else {
        piece.Reset();
        queues_.Add(job, Placement::kCpu, task.piece, now);
        queues_.cpu().crew.Call(1);
      }
      if (job.GiveUpTrial(side, now)) HandOver(job, side, now);
      Review(job);
    }
  }

  // Moves the job's waiting pieces to the other side.
  void HandOver(ActiveJob& job, Placement from, absl::Time now) {
    const Placement to = from == Placement::kCpu ? Placement::kCuda : Placement::kCpu;
    // One at a time, the CPU's hundreds of pieces would each wait for a batch of the other jobs.
    if (to == Placement::kCuda) job.ticket(to).set_turn_weight(gpu_batch_bytes_ / 2);
    for (const Batcher::Task& left : queues_.Remove(job, from, 0)) {
      queues_.Add(job, to, left.piece, now);
    }
    queues_.For(job, to).crew.CallAll();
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
        job.OnPiecesDropped(std::ssize(queues_.Remove(job, side, job.wanted_pieces())));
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
  const int cpu_lanes_;
  const int64_t gpu_batch_bytes_;
  const bool has_express_;
  std::atomic<int> bulk_lanes_ = 0;  // Of the healthy GPUs. Changes under the lock.
  std::atomic<size_t> homes_given_ = 0;
  QueueRoom room_;
  Planner planner_;
  ActiveJob::Arrivals inbox_;

  alignas(64) mutable BriefMutex mutex_;  // Guards what follows, except for the back ends.
  int64_t open_jobs_ = 0;
  std::vector<std::unique_ptr<ActiveJob>> settled_;  // Empty whenever the lock is free.
  std::set<std::pair<absl::Time, ActiveJob*>> deadlines_;
  absl::Time timer_wakes_at_ = absl::InfiniteFuture();
  bool stopping_ = false;
  Device cpu_;
  std::deque<Device> gpus_;
  Queues queues_;
  Device spare_ = {.placement = Placement::kCpu};
  Crew spare_crew_;
  bool spare_is_off_ = false;                       // Whether it sleeps until it is called.
  absl::Time cpu_began_at_ = absl::InfinitePast();  // The latest batch of the other CPU lanes.
  Crew timer_;

  std::vector<std::thread> threads_;
};

Scheduler::Scheduler(const SchedulerOptions& options, std::unique_ptr<Backend> cpu,
                     std::vector<std::unique_ptr<Backend>> gpus, SchedulerObserver& observer,
                     const Clock& clock)
    : impl_(std::make_unique<Impl>(options, std::move(cpu), std::move(gpus), observer, clock)) {}

Scheduler::~Scheduler() = default;

void Scheduler::AddSpareLane(std::unique_ptr<Backend> spare) {
  impl_->AddSpareLane(std::move(spare));
}

absl::StatusOr<Admission> Scheduler::Admit(Account* client, int64_t request_bytes) {
  return impl_->room().Admit(client, request_bytes);
}

absl::StatusOr<Reservation> Scheduler::Admit(int64_t request_bytes) {
  return impl_->room().Admit(request_bytes);
}

absl::Status Scheduler::CheckProspects(const Account& client) {
  return impl_->room().CheckProspects(client);
}

void Scheduler::Submit(Job job, Done done, Account* client) {
  impl_->Submit(std::move(job), std::move(done), client);
}

std::shared_ptr<void> Scheduler::Pin(absl::Span<char> memory) { return impl_->Pin(memory); }
void Scheduler::Drain() { impl_->Drain(); }
void Scheduler::Tick() { impl_->Tick(); }
SchedulerStats Scheduler::stats() const { return impl_->stats(); }
const Clock& Scheduler::clock() const { return impl_->clock(); }

}  // namespace warpstring
