#include "kernels/core/state.h"

#include <utility>

#include "kernels/core/error.h"

namespace warpstring {

absl::Status StateLost() {
  return MakeError(absl::StatusCode::kAborted,
                   "the buffer was lost because its device failed; open it again",
                   {.reason = "BUFFER_LOST"});
}

void StatefulOperation::RunCuda(absl::Span<Piece* const> pieces, Workspace& workspace) const {
  RunTurnsCuda({{this, pieces.front()}}, workspace);
}

absl::Status StatefulOperation::CheckGrowth(const Input& /*input*/, int64_t /*max_bytes*/) const {
  return absl::OkStatus();
}

Columns StatefulOperation::Merge(absl::Span<Piece> pieces) const {
  return std::move(pieces.front().outcome.columns);
}

}  // namespace warpstring
