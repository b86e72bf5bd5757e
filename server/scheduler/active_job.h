#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "server/scheduler/job.h"

namespace warpstring {

// A job from its submission to its answer. Whoever holds the unique_ptr owns the right to answer,
// which is why there is exactly one answer. The scheduler's lock guards it, except that a running
// piece belongs to its lane.
class ActiveJob {
 public:
  // Cuts the input into pieces for batches of `batch_bytes`.
  ActiveJob(Job job, Done done, std::shared_ptr<ReplyQuota> quota, int64_t batch_bytes,
            absl::Time now);

  // `on_cancel` may run at once, or on any thread until the answer.
  void WatchCancellation(std::function<void()> on_cancel);

  const Job& job() const { return job_; }
  int piece_count() const { return static_cast<int>(pieces_.size()); }
  Piece& piece(int index) { return pieces_[index]; }
  int64_t WeightOf(int index) const;

  // Pieces from this one on are no longer wanted. After a failed piece the earlier ones still run,
  // so that the error names the request's first bad row.
  int wanted_pieces() const { return wanted_pieces_; }

  void OnBatchStart(int requests, absl::Time now);
  // The piece has its final outcome.
  void OnPieceDone(int index, Placement placement, absl::Time now);
  void OnPiecesDropped(int count) { open_pieces_ -= count; }
  // The first cause stays.
  void Abort(const absl::Status& cause);

  // Whether no piece waits or runs any more.
  bool settled() const { return open_pieces_ == 0; }

  // Merges the pieces and calls Done. Hold no lock.
  static void Finish(std::unique_ptr<ActiveJob> job, absl::Time now);

 private:
  Answer MakeAnswer(absl::Time now);

  Job job_;
  Done done_;
  std::shared_ptr<ReplyQuota> quota_;
  std::vector<Piece> pieces_;
  int open_pieces_ = 0;
  int wanted_pieces_ = 0;
  absl::Status abort_cause_;
  std::optional<Placement> placement_;
  int batch_requests_ = 0;
  absl::Time submitted_;
  std::optional<absl::Time> started_;
  std::optional<absl::Time> ended_;
  std::optional<std::stop_callback<std::function<void()>>> on_cancel_;
};

}  // namespace warpstring
