#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "absl/container/inlined_vector.h"
#include "kernels/core/result_builder.h"
#include "kernels/core/state.h"
#include "server/scheduler/batcher.h"
#include "server/scheduler/client_quota.h"
#include "server/scheduler/inbox.h"
#include "server/scheduler/job.h"
#include "server/scheduler/router.h"

namespace warpstring {

// A job from its submission to its answer. Whoever holds the unique_ptr owns the right to answer,
// which is why there is exactly one answer. The scheduler's lock guards it, except that a running
// piece belongs to its lane.
class ActiveJob {
  ActiveJob* in_inbox_ = nullptr;

 public:
  using Arrivals = Inbox<ActiveJob, &ActiveJob::in_inbox_>;

  // Most jobs have one.
  using Pieces = absl::InlinedVector<Piece, 1>;

  struct Sizes {
    int64_t piece_bytes;  // About what a piece should weigh as it runs.
    int64_t max_step_bytes;
    int64_t max_reply_bytes;  // For what does not go to the job's output.
    Placement side = Placement::kCpu;
  };

  // About what the job's pieces take, without their rows and results.
  static int64_t MemoryBytes(const Job& job, int64_t piece_bytes);

  ActiveJob(Job job, Done done, std::shared_ptr<ClientQuota> quota, const Sizes& sizes,
            absl::Time now);

  // `on_cancel` may run at once, or on any thread until the answer.
  void WatchCancellation(std::function<void()> on_cancel);

  // The router hears from the job as it ends.
  void SetChoice(Router& router, const Router::Choice& choice);

  // While it is in the scheduler, the job holds itself.
  void Enter(std::unique_ptr<ActiveJob> self) { self_ = std::move(self); }
  bool inside() const { return self_ != nullptr; }
  std::unique_ptr<ActiveJob> Leave() { return std::move(self_); }

  const Job& job() const { return job_; }
  Account* client() const { return quota_->client(); }
  Placement first_side() const { return first_side_; }
  int piece_count() const { return static_cast<int>(pieces_.size()); }
  Piece& piece(int index) { return pieces_[index]; }

  // Its pieces wait for the CPU, or in one of the GPUs' queues.
  Batcher::Ticket& ticket(Placement side) { return side == Placement::kCpu ? for_cpu_ : for_gpu_; }
  Batcher::Task TaskFor(Placement side, int index);
  bool small() const { return small_; }
  void set_small(bool small) { small_ = small; }
  // Its operation, if that works on a state; or else null.
  const StatefulOperation* stateful() const { return stateful_; }
  void set_stateful(const StatefulOperation& operation) { stateful_ = &operation; }

  // Pieces from this one on are no longer wanted. After a failed piece the earlier ones still run,
  // so that the error names the request's first bad row.
  int wanted_pieces() const { return wanted_pieces_; }

  void OnBatchStart(int requests, absl::Time now);
  // The piece has its final outcome. Its lane calls this, with no lock, and then OnPieceDone.
  void Collect(int index);
  void OnPieceDone(int index, Placement placement, absl::Time now);
  void OnPiecesDropped(int64_t count) { open_pieces_ -= static_cast<int>(count); }
  // The first cause stays.
  void Abort(const absl::Status& cause);

  // True once, if the job is a trial on that side and has taken too long.
  bool GiveUpTrial(Placement side, absl::Time now);

  // Whether no piece waits or runs any more.
  bool settled() const { return open_pieces_ == 0; }

  // Merges the pieces and calls Done. Hold no lock.
  static void Finish(std::unique_ptr<ActiveJob> job, absl::Time now);

 private:
  Answer MakeAnswer(absl::Time now);
  // What the router should learn from this job.
  std::optional<absl::Duration> Lesson(const Answer& answer) const;

  Batcher::Ticket for_cpu_;
  Batcher::Ticket for_gpu_;
  std::unique_ptr<ActiveJob> self_;
  Job job_;
  Done done_;
  std::shared_ptr<ClientQuota> quota_;
  int64_t max_reply_bytes_;
  StepQuota step_quota_;
  Pieces pieces_;
  ResultBuilder result_;
  int open_pieces_ = 0;
  int wanted_pieces_ = 0;
  Placement first_side_;
  bool small_ = false;
  const StatefulOperation* stateful_ = nullptr;
  absl::Status abort_cause_;
  std::atomic<bool> abandoned_ = false;
  std::optional<Placement> placement_;
  int batch_requests_ = 0;
  absl::Time submitted_;
  std::optional<absl::Time> started_;
  std::optional<absl::Time> ended_;
  Router* router_ = nullptr;
  Router::Choice choice_;
  std::optional<absl::Duration> forecast_;  // For a trial that was given up.
  std::optional<std::stop_callback<std::function<void()>>> on_cancel_;
};

}  // namespace warpstring
