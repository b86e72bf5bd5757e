#include "server/scheduler/scheduler.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/scheduler/active_job.h"
#include "server/scheduler/batcher.h"

namespace warpstring {
namespace {

absl::Status Unavailable(const std::string& message, const char* reason) {
  return MakeError(absl::StatusCode::kUnavailable, message, {.reason = reason});
}

absl::Status ShuttingDown() {
  return Unavailable("the server is shutting down; retry on another", "DRAINING");
}

absl::Status Cancelled() {
  return MakeError(absl::StatusCode::kCancelled, "the call was cancelled", {.reason = "CANCELLED"});
}

absl::Status Expired() {
  return MakeError(absl::StatusCode::kDeadlineExceeded, "the deadline passed",
                   {.reason = "DEADLINE_EXCEEDED"});
}

// A back end with its queue.
struct Route {
  Route(std::unique_ptr<Backend> owned, Placement where, absl::Duration max_delay)
      : backend(std::move(owned)), placement(where), batcher(backend->batch_bytes(), max_delay) {}

  std::unique_ptr<Backend> backend;
  Placement placement;
  Batcher batcher;
  std::condition_variable work;
  int busy_lanes = 0;
};

struct Batch {
  std::vector<Batcher::Task> tasks;
  std::vector<Piece*> pieces;
  const Job* first_job = nullptr;
  int requests = 0;
};

BatchRecord Describe(const Batch& batch, Placement placement, const StageTimes& times) {
  BatchRecord record = {.method = batch.first_job->method,
                        .placement = placement,
                        .requests = batch.requests,
                        .times = times};
  for (const Piece* piece : batch.pieces) {
    record.input_bytes += piece->input.bytes();
    if (!piece->live()) continue;
    record.finished_input_bytes += piece->input.bytes();
    record.finished_rows += piece->outcome.row_count;
    for (const Column& column : piece->outcome.columns) {
      record.finished_output_bytes += std::ssize(column);
    }
  }
  return record;
}

}  // namespace

class Scheduler::Impl {
 public:
  Impl(const SchedulerOptions& options, std::unique_ptr<Backend> cpu, std::unique_ptr<Backend> gpu,
       SchedulerObserver& observer, const Clock& clock)
      : options_(options),
        observer_(observer),
        clock_(clock),
        queue_budget_(options.max_queue_bytes),
        reply_budget_(options.max_unsent_bytes),
        cpu_(std::move(cpu), Placement::kCpu, options.max_batch_delay) {
    if (gpu != nullptr) gpu_.emplace(std::move(gpu), Placement::kCuda, options.max_batch_delay);
    preferred_ = gpu_ ? &*gpu_ : &cpu_;
    ForEachRoute([this](Route& route) {
      for (int lane = 0; lane < route.backend->lanes(); ++lane) {
        threads_.emplace_back([this, &route, lane] { RunLane(route, lane); });
      }
    });
    threads_.emplace_back([this] { RunTimer(); });
  }

  ~Impl() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    WakeAll();
    for (std::thread& thread : threads_) thread.join();
    Lock lock(mutex_);
    std::vector<uint64_t> ids;
    ids.reserve(jobs_.size());
    for (const auto& [id, job] : jobs_) ids.push_back(id);
    for (const uint64_t id : ids) Abort(id, ShuttingDown());
    UnlockAndAnswer(lock);
  }

  absl::StatusOr<Reservation> Admit(int64_t request_bytes) {
    if (draining_) return ShuttingDown();
    const int64_t limit = queue_budget_.capacity();
    if (request_bytes > limit) {
      return LimitExceeded(
          absl::StrCat("the request has ", request_bytes, " bytes, over the limit of ", limit,
                       " (--max-queue-bytes)"),
          {.reason = "REQUEST_TOO_LARGE", .needed = request_bytes});
    }
    const int64_t bytes = std::max(request_bytes, std::min(kMinRequestBytes, limit));
    if (!queue_budget_.TryTake(bytes)) {
      return Unavailable(
          absl::StrCat("the queue is full at ", limit, " bytes (--max-queue-bytes); retry later"),
          "QUEUE_FULL");
    }
    return Reservation(queue_budget_, bytes);
  }

  void Submit(Job request, Done done) {
    absl::Status refusal = request.input.CheckRowBytes(options_.max_row_bytes);
    if (refusal.ok())
      refusal = request.operation->CheckGrowth(request.input, options_.max_response_bytes);
    if (!refusal.ok()) {
      request.memory.Release();
      done({.status = std::move(refusal)});
      return;
    }
    const int64_t result_bytes =
        std::min(options_.max_response_bytes, request.max_result_bytes.value_or(kMaxBufferBytes));
    auto owned =
        std::make_unique<ActiveJob>(std::move(request), std::move(done),
                                    std::make_shared<ReplyQuota>(result_bytes, reply_budget_),
                                    preferred_.load()->backend->batch_bytes(), clock_.Now());
    ActiveJob& job = *owned;
    const uint64_t id = ++last_id_;
    job.WatchCancellation([this, id] {
      Lock lock(mutex_);
      Abort(id, Cancelled());
      UnlockAndAnswer(lock);
    });

    Lock lock(mutex_);
    const absl::Time now = clock_.Now();
    const absl::Time deadline = job.job().deadline;
    Route& route = *preferred_;
    jobs_.emplace(id, std::move(owned));
    for (int piece = 0; piece < job.piece_count(); ++piece) Enqueue(route, id, piece, now);
    if (deadline != absl::InfiniteFuture()) deadlines_.emplace(deadline, id);
    if (deadline < timer_wakes_at_) timer_.notify_one();
    // A cancellation before this point found no job.
    if (job.job().cancel.stop_requested()) Abort(id, Cancelled());
    ExpireJobs(now);
    route.work.notify_one();
    UnlockAndAnswer(lock);
  }

  void Drain() {
    draining_ = true;
    const std::lock_guard lock(mutex_);
    ForEachRoute([](Route& route) { route.batcher.set_max_delay(absl::ZeroDuration()); });
    WakeAll();
  }

  void Tick() {
    Lock lock(mutex_);
    ExpireJobs(clock_.Now());
    UnlockAndAnswer(lock);
    WakeAll();
  }

  SchedulerStats stats() const {
    SchedulerStats stats = {.queue_bytes = queue_budget_.used(),
                            .unsent_bytes = reply_budget_.used()};
    if (gpu_) {
      stats.gpu = {.info = gpu_->backend->device().value_or(DeviceInfo()),
                   .healthy = preferred_ != &cpu_,
                   .streams = gpu_->backend->lanes()};
    }
    const std::lock_guard lock(mutex_);
    stats.queue_requests = std::ssize(jobs_);
    if (gpu_ && stats.gpu) stats.gpu->busy_streams = gpu_->busy_lanes;
    return stats;
  }

  const Clock& clock() const { return clock_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  template <typename Visit>
  void ForEachRoute(Visit visit) {
    visit(cpu_);
    if (gpu_) visit(*gpu_);
  }

  void WakeAll() {
    ForEachRoute([](Route& route) { route.work.notify_all(); });
    timer_.notify_all();
  }

  void Sleep(std::condition_variable& signal, Lock& lock, absl::Time until) const {
    if (until == absl::InfiniteFuture()) {
      signal.wait(lock);
    } else {
      signal.wait_for(lock,
                      absl::ToChronoNanoseconds(std::min(until - clock_.Now(), absl::Hours(1))));
    }
  }

  void RunTimer() {
    Lock lock(mutex_);
    while (!stopping_) {
      timer_wakes_at_ = deadlines_.empty() ? absl::InfiniteFuture() : deadlines_.begin()->first;
      Sleep(timer_, lock, timer_wakes_at_);
      ExpireJobs(clock_.Now());
      UnlockAndAnswer(lock);
      lock.lock();
    }
  }

  void RunLane(Route& route, int lane) {
    Lock lock(mutex_);
    while (!stopping_) {
      const absl::Time now = clock_.Now();
      ExpireJobs(now);
      if (settled_.empty()) {
        const Batch batch = StartBatch(route, now);
        if (batch.tasks.empty()) {
          Sleep(route.work, lock, route.batcher.NextReadyTime());
          continue;
        }
        lock.unlock();
        RunBatch(route, lane, batch);
        lock.lock();
        EndBatch(route, batch);
      }
      UnlockAndAnswer(lock);
      lock.lock();
    }
  }

  // Holds no lock. Afterwards each piece has its outcome or a fallback reason.
  void RunBatch(Route& route, int lane, const Batch& batch) {
    StageTimes times;
    const absl::Status status =
        route.backend->Run(lane, *batch.first_job->operation, batch.pieces, times);
    const bool on_gpu = &route != &cpu_;
    const bool broken = !status.ok() && !absl::IsResourceExhausted(status);
    if (status.ok()) observer_.OnBatch(Describe(batch, route.placement, times));
    if (broken && on_gpu) GiveUpOnGpu(route, status);
    for (Piece* piece : batch.pieces) {
      if (!status.ok()) {
        piece->Reset();
        if (on_gpu) {
          piece->outcome.fallback_reason = broken ? "device_fault" : "device_memory";
        } else {
          piece->outcome.status = Unavailable(
              absl::StrCat("the back end failed: ", status.message()), "BACKEND_FAILED");
        }
      }
      if (const char* reason = piece->outcome.fallback_reason) observer_.OnFallback(reason);
    }
  }

  // Holds no lock.
  void GiveUpOnGpu(Route& gpu, const absl::Status& cause) {
    Lock lock(mutex_);
    if (preferred_.exchange(&cpu_) == &cpu_) return;
    const std::vector<Batcher::Task> waiting = gpu.batcher.TakeAll();
    for (const Batcher::Task& task : waiting) Enqueue(cpu_, task.job, task.piece, clock_.Now());
    lock.unlock();
    observer_.OnDeviceFailure(cause);
    for (size_t i = 0; i < waiting.size(); ++i) observer_.OnFallback("device_fault");
    cpu_.work.notify_all();
  }

  // The functions from here on need the lock.

  void Enqueue(Route& route, uint64_t id, int piece, absl::Time now) {
    const ActiveJob& job = *jobs_.at(id);
    route.batcher.Add(job.job().operation->key(), {id, piece, job.WeightOf(piece)}, now);
  }

  Batch StartBatch(Route& route, absl::Time now) {
    Batch batch = {.tasks = route.batcher.TakeReadyBatch(now)};
    if (batch.tasks.empty()) return batch;
    std::ranges::stable_sort(batch.tasks, {}, &Batcher::Task::job);
    for (size_t i = 0; i < batch.tasks.size(); ++i) {
      if (i == 0 || batch.tasks[i].job != batch.tasks[i - 1].job) ++batch.requests;
    }
    for (const Batcher::Task& task : batch.tasks) {
      ActiveJob& job = *jobs_.at(task.job);
      job.OnBatchStart(batch.requests, now);
      batch.pieces.push_back(&job.piece(task.piece));
    }
    batch.first_job = &jobs_.at(batch.tasks.front().job)->job();
    ++route.busy_lanes;
    if (!route.batcher.empty()) route.work.notify_one();
    return batch;
  }

  void EndBatch(Route& route, const Batch& batch) {
    --route.busy_lanes;
    const absl::Time now = clock_.Now();
    for (const Batcher::Task& task : batch.tasks) {
      ActiveJob& job = *jobs_.at(task.job);
      Piece& piece = job.piece(task.piece);
      if (piece.outcome.fallback_reason == nullptr) {
        job.OnPieceDone(task.piece, route.placement, now);
      } else {
        piece.Reset();
        Enqueue(cpu_, task.job, task.piece, now);
        cpu_.work.notify_one();
      }
      Review(task.job);
    }
  }

  void Abort(uint64_t id, const absl::Status& cause) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end()) return;
    found->second->Abort(cause);
    Review(id);
  }

  void ExpireJobs(absl::Time now) {
    while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
      Abort(deadlines_.extract(deadlines_.begin()).value().second, Expired());
    }
  }

  // Drops the job's unwanted pieces from the queues, and retires it if that was its last.
  void Review(uint64_t id) {
    const auto found = jobs_.find(id);
    ActiveJob& job = *found->second;
    if (job.wanted_pieces() < job.piece_count()) {
      ForEachRoute([&](Route& route) {
        job.OnPiecesDropped(route.batcher.Remove(id, job.wanted_pieces()));
      });
    }
    if (!job.settled()) return;
    deadlines_.erase({job.job().deadline, id});
    settled_.push_back(std::move(found->second));
    jobs_.erase(found);
  }

  // Everything that can settle a job releases the lock this way.
  void UnlockAndAnswer(Lock& lock) {
    std::vector<std::unique_ptr<ActiveJob>> settled = std::exchange(settled_, {});
    const Clock& clock = clock_;  // The last answer may be followed by the scheduler's end.
    lock.unlock();
    for (std::unique_ptr<ActiveJob>& job : settled) ActiveJob::Finish(std::move(job), clock.Now());
  }

  const SchedulerOptions options_;
  SchedulerObserver& observer_;
  const Clock& clock_;
  Budget queue_budget_;
  Budget reply_budget_;
  std::atomic<bool> draining_ = false;
  std::atomic<uint64_t> last_id_ = 0;
  std::atomic<Route*> preferred_ = nullptr;  // Changes under the lock.

  mutable std::mutex mutex_;  // Guards what follows, except for the routes' back ends.
  Route cpu_;
  std::optional<Route> gpu_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<ActiveJob>> jobs_;
  std::vector<std::unique_ptr<ActiveJob>> settled_;  // Empty whenever the lock is free.
  std::set<std::pair<absl::Time, uint64_t>> deadlines_;
  std::condition_variable timer_;
  absl::Time timer_wakes_at_ = absl::InfiniteFuture();
  bool stopping_ = false;

  std::vector<std::thread> threads_;
};

Scheduler::Scheduler(const SchedulerOptions& options, std::unique_ptr<Backend> cpu,
                     std::unique_ptr<Backend> gpu, SchedulerObserver& observer, const Clock& clock)
    : impl_(std::make_unique<Impl>(options, std::move(cpu), std::move(gpu), observer, clock)) {}

Scheduler::~Scheduler() = default;

absl::StatusOr<Reservation> Scheduler::Admit(int64_t request_bytes) {
  return impl_->Admit(request_bytes);
}

void Scheduler::Submit(Job job, Done done) { impl_->Submit(std::move(job), std::move(done)); }
void Scheduler::Drain() { impl_->Drain(); }
void Scheduler::Tick() { impl_->Tick(); }
SchedulerStats Scheduler::stats() const { return impl_->stats(); }
const Clock& Scheduler::clock() const { return impl_->clock(); }

}  // namespace warpstring
