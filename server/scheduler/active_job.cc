#include "server/scheduler/active_job.h"

#include <algorithm>
#include <utility>

#include "kernels/core/error.h"

namespace warpstring {
namespace {

// However much an operation expands its input, pieces stay large enough that there are few.
constexpr int64_t kMinPieceWeight = 16 << 10;

}  // namespace

ActiveJob::ActiveJob(Job job, Done done, std::shared_ptr<ReplyQuota> quota, int64_t batch_bytes,
                     absl::Time now)
    : job_(std::move(job)), done_(std::move(done)), quota_(std::move(quota)), submitted_(now) {
  const int64_t piece_weight =
      std::max(batch_bytes / job_.operation->expansion(), std::min(batch_bytes, kMinPieceWeight));
  for (const Input& part : job_.input.Cut(piece_weight)) {
    pieces_.push_back({.input = part, .quota = quota_.get()});
  }
  open_pieces_ = wanted_pieces_ = piece_count();
}

void ActiveJob::WatchCancellation(std::function<void()> on_cancel) {
  if (job_.cancel.stop_possible()) on_cancel_.emplace(job_.cancel, std::move(on_cancel));
}

int64_t ActiveJob::WeightOf(int index) const {
  // The cap is above any batch's size, and keeps sums of weights from overflowing.
  return std::min(pieces_[index].input.weight() * job_.operation->expansion(), kMaxBufferBytes);
}

void ActiveJob::OnBatchStart(int requests, absl::Time now) {
  if (!started_) started_ = now;
  batch_requests_ = std::max(batch_requests_, requests);
}

void ActiveJob::OnPieceDone(int index, Placement placement, absl::Time now) {
  --open_pieces_;
  ended_ = now;
  placement_ = placement_.value_or(placement) == placement ? placement : Placement::kMixed;
  if (!pieces_[index].outcome.status.ok()) wanted_pieces_ = std::min(wanted_pieces_, index + 1);
}

void ActiveJob::Abort(const absl::Status& cause) {
  abort_cause_.Update(cause);
  wanted_pieces_ = 0;
}

Answer ActiveJob::MakeAnswer(absl::Time now) {
  Answer answer = {.status = abort_cause_,
                   .execution = {.placement = placement_.value_or(Placement::kCpu),
                                 .batch_requests = batch_requests_,
                                 .queue_time = started_.value_or(now) - submitted_,
                                 .run_time = ended_.value_or(now) - started_.value_or(now)}};
  for (int index = 0; index < wanted_pieces_; ++index) {
    const Outcome& outcome = pieces_[index].outcome;
    if (!outcome.status.ok()) answer.status = RebaseRow(outcome.status, answer.row_count);
    answer.row_count += outcome.row_count;
  }
  if (!answer.status.ok()) return answer;

  absl::StatusOr<Columns> columns = job_.operation->Merge(absl::MakeSpan(pieces_));
  answer.status = columns.status();
  if (columns.ok()) {
    answer.columns = *std::move(columns);
    answer.quota = quota_;
  }
  return answer;
}

void ActiveJob::Finish(std::unique_ptr<ActiveJob> job, absl::Time now) {
  Answer answer = job->MakeAnswer(now);
  const Done done = std::move(job->done_);
  job.reset();
  done(std::move(answer));
}

}  // namespace warpstring
