#include "server/scheduler/active_job.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/core/error.h"

namespace warpstring {
namespace {

// However much an operation expands its input, pieces stay large enough that there are few.
constexpr int64_t kMinPieceWeight = 16 << 10;
constexpr int64_t kMostPieces = 4096;  // Roughly, as rows do not fill them.
constexpr int64_t kBytesPerPiece = 512;

int64_t PieceWeight(const Job& job, int64_t piece_bytes) {
  return std::max({piece_bytes / job.operation->expansion(), std::min(piece_bytes, kMinPieceWeight),
                   job.input.weight() / kMostPieces});
}

ActiveJob::Pieces CutUp(const Job& job, const ActiveJob::Sizes& sizes, ReplyQuota& quota,
                        StepQuota& step_quota, const std::atomic<bool>& abandoned) {
  const std::vector<Input> parts = job.cut ? job.cut(sizes.side, sizes.piece_bytes)
                                           : job.input.Cut(PieceWeight(job, sizes.piece_bytes));
  ActiveJob::Pieces pieces;
  pieces.reserve(parts.size());
  for (const Input& part : parts) {
    pieces.push_back({.input = part,
                      .quota = &quota,
                      .step_quota = &step_quota,
                      .pinned = job.input_pinned,
                      .abandoned = &abandoned});
  }
  return pieces;
}

std::optional<OutputMemory> OutputOf(const Job& job) {
  if (!job.output) return std::nullopt;
  return OutputMemory{*job.output, job.output_pinned};
}

}  // namespace

int64_t ActiveJob::MemoryBytes(const Job& job, int64_t piece_bytes) {
  return job.input.weight() / PieceWeight(job, piece_bytes) * kBytesPerPiece;
}

ActiveJob::ActiveJob(Job job, Done done, std::shared_ptr<ClientQuota> quota, const Sizes& sizes,
                     absl::Time now)
    : for_cpu_(this, quota->client()),
      for_gpu_(this, quota->client()),
      job_(std::move(job)),
      done_(std::move(done)),
      quota_(std::move(quota)),
      max_reply_bytes_(sizes.max_reply_bytes),
      step_quota_(sizes.max_step_bytes, job_.input.bytes()),
      pieces_(CutUp(job_, sizes, *quota_, step_quota_, abandoned_)),
      result_(*job_.operation, absl::MakeSpan(pieces_), OutputOf(job_)),
      open_pieces_(piece_count()),
      wanted_pieces_(piece_count()),
      first_side_(sizes.side),
      submitted_(now) {}

void ActiveJob::WatchCancellation(std::function<void()> on_cancel) {
  if (job_.cancel.stop_possible()) on_cancel_.emplace(job_.cancel, std::move(on_cancel));
}

void ActiveJob::SetChoice(Router& router, const Router::Choice& choice) {
  router_ = &router;
  choice_ = choice;
}

Batcher::Task ActiveJob::TaskFor(Placement side, int index) {
  const int64_t weight = stateful_ != nullptr
                             ? stateful_->weight(side == Placement::kCuda)
                             : pieces_[index].input.weight() * job_.operation->expansion();
  // The cap is above any batch's size, and keeps sums of weights from overflowing.
  return {&ticket(side), index, std::min(weight, kMaxBufferBytes)};
}

void ActiveJob::OnBatchStart(int requests, absl::Time now) {
  if (!started_) started_ = now;
  batch_requests_ = std::max(batch_requests_, requests);
}

void ActiveJob::Collect(int index) {
  Piece& piece = pieces_[index];
  if (client() != nullptr && piece.live() && !job_.output && !job_.operation->sums()) {
    quota_->Count(BytesOf(piece.outcome.columns));
    // A state has changed by now, so its client must hear the result.
    if (stateful_ == nullptr) piece.outcome.status = quota_->CheckShare();
  }
  result_.Collect(piece);
}

void ActiveJob::OnPieceDone(int index, Placement placement, absl::Time now) {
  --open_pieces_;
  ended_ = now;
  placement_ = placement_.value_or(placement) == placement ? placement : Placement::kMixed;
  if (!pieces_[index].outcome.status.ok()) wanted_pieces_ = std::min(wanted_pieces_, index + 1);
}

void ActiveJob::Abort(const absl::Status& cause) {
  abort_cause_.Update(cause);
  abandoned_ = true;
  wanted_pieces_ = 0;
}

bool ActiveJob::GiveUpTrial(Placement side, absl::Time now) {
  const int done = piece_count() - open_pieces_;
  if (side != choice_.placement || forecast_ || done == 0 || settled() ||
      now - submitted_ <= choice_.patience) {
    return false;
  }
  // The pieces on its other lanes have nearly ended too.
  forecast_ = (now - submitted_) * choice_.own_share * piece_count() /
              std::min(done + choice_.lanes - 1, piece_count());
  return true;
}

Answer ActiveJob::MakeAnswer(absl::Time now) {
  Answer answer = {.status = abort_cause_,
                   .execution = {.placement = placement_.value_or(Placement::kCpu),
                                 .batch_requests = batch_requests_,
                                 .queue_time = started_.value_or(now) - submitted_,
                                 .run_time = ended_.value_or(now) - started_.value_or(now)}};
  for (int index = 0; index < wanted_pieces_; ++index) {
    const Outcome& outcome = pieces_[index].outcome;
    if (!outcome.status.ok()) {
      answer.status = result_.Explain(RebaseRow(outcome.status, answer.row_count));
    }
    answer.row_count += outcome.row_count;
  }
  // A client must hear that its memory is unsafe, whatever else went wrong.
  for (const Piece& piece : pieces_) {
    if (absl::IsInternal(piece.outcome.status)) answer.status = piece.outcome.status;
  }
  if (!answer.status.ok()) return answer;

  absl::StatusOr<Result> result = result_.Finish();
  answer.status = result.status();
  if (result.ok()) {
    answer.columns = std::move(result->columns);
    answer.placed = std::move(result->placed);
    // The room that an output added is not for what goes in the reply itself.
    answer.quota = job_.output ? std::make_shared<ClientQuota>(max_reply_bytes_,
                                                               quota_->all_replies(), client())
                               : quota_;
  }
  return answer;
}

// A job that fell back counts against the GPU, with the time that it took in all.
std::optional<absl::Duration> ActiveJob::Lesson(const Answer& answer) const {
  if (forecast_ || !answer.status.ok()) return forecast_;
  const Execution& execution = answer.execution;
  // With a lane free, the wait was only its waking, which a side that gets all such jobs is spared.
  if (choice_.own_share == 1) return execution.run_time;
  return (execution.queue_time + execution.run_time) * choice_.own_share;
}

void ActiveJob::Finish(std::unique_ptr<ActiveJob> job, absl::Time now) {
  Answer answer = job->MakeAnswer(now);
  if (job->router_ != nullptr) job->router_->End(job->choice_, job->Lesson(answer));
  const Done done = std::move(job->done_);
  job.reset();
  done(std::move(answer));
}

}  // namespace warpstring
