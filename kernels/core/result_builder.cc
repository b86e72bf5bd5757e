#include "kernels/core/result_builder.h"

#include <utility>

#include "kernels/core/error.h"

namespace warpstring {

ResultBuilder::ResultBuilder(const Operation& operation, absl::Span<Piece> pieces,
                             const std::optional<OutputMemory>& output)
    : operation_(operation), pieces_(pieces) {
  if (!output) return;
  const bool sums = operation.sums();
  area_ = std::make_unique<OutputArea>(output->bytes, operation.layout(), sums ? 1 : pieces.size());
  if (sums || !output->pinned) return;
  for (int index = 0; index < std::ssize(pieces); ++index) {
    pieces[index].area = area_.get();
    pieces[index].index = index;
  }
}

void ResultBuilder::Collect(Piece& piece) {
  if (!piece.live()) return;
  Outcome& outcome = piece.outcome;
  if (operation_.sums()) {
    AddToSum(piece);
  } else if (outcome.placed_bytes) {
    piece.quota->MarkSent(*outcome.placed_bytes);
  } else if (area_ != nullptr) {
    piece.quota->MarkSent(area_->Put(static_cast<int>(&piece - pieces_.data()), outcome.row_count,
                                     std::exchange(outcome.columns, {})));
  }
}

void ResultBuilder::AddToSum(Piece& piece) {
  const std::lock_guard lock(sum_mutex_);
  if (sum_ != nullptr) {
    Piece pair[2];
    pair[0].outcome.columns = std::move(sum_->outcome.columns);
    pair[1].outcome.columns = std::move(piece.outcome.columns);
    sum_->outcome.held.Release();
    piece.outcome.columns = operation_.Merge(pair);
    piece.Hold(BytesOf(piece.outcome.columns));
  }
  sum_ = &piece;
}

absl::StatusOr<Result> ResultBuilder::Finish() {
  Result result;
  if (operation_.sums()) {
    sum_->outcome.held.Release();
    result.columns = std::move(sum_->outcome.columns);
    WS_RETURN_IF_ERROR(Explain(sum_->quota->Take(BytesOf(result.columns))));
    if (area_ != nullptr)
      sum_->quota->MarkSent(area_->Put(0, 0, std::exchange(result.columns, {})));
  } else if (area_ == nullptr) {
    result.columns = operation_.Merge(pieces_);
  }
  if (area_ == nullptr) return result;
  absl::StatusOr<std::vector<absl::Span<char>>> placed = area_->Finish();
  WS_RETURN_IF_ERROR(placed.status());
  result.placed = *std::move(placed);
  return result;
}

// Counting stops at the quota, so all that is known then is that more is needed.
absl::Status ResultBuilder::Explain(const absl::Status& error) const {
  const int64_t counted = pieces_.front().quota->capacity();
  if (area_ == nullptr || counted < area_->size()) return error;
  const ErrorContext context = ContextOf(error);
  if (context.reason != "RESPONSE_TOO_LARGE" || !context.field.empty()) return error;
  return area_->TooSmall(counted + 1);
}

}  // namespace warpstring
