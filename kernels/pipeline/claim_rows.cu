#include <utility>
#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/pipeline/claim_rows.h"

namespace warpstring {

void ClaimRows(DeviceBatch& batch, const int64_t* offsets) {
  Workspace& workspace = batch.workspace();
  const PieceFinder pieces = batch.piece_finder();
  auto* asked = workspace.Allocate<int64_t>(pieces.count + 1);
  ForEachAsync(
      pieces.count + 1, [=] WS_KERNEL(int32_t p) { asked[p] = offsets[pieces.first_rows[p]]; },
      workspace);
  const std::vector<int64_t> starts = workspace.Read(asked, 0, pieces.count + 1);

  std::vector<int32_t> piece_bytes = {0};
  for (int32_t p = 0; p < pieces.count; ++p) {
    Piece& piece = *batch.pieces()[p];
    const int64_t bytes = starts[p + 1] - starts[p];
    if (piece.ClaimForStep(batch.step(), bytes) && bytes > kMaxBufferBytes - piece_bytes.back()) {
      piece.outcome.fallback_reason = "device_memory";
    }
    piece_bytes.push_back(piece_bytes.back() + (piece.live() ? static_cast<int32_t>(bytes) : 0));
  }

  const int32_t* given = workspace.Upload(piece_bytes);
  auto* kept = workspace.Allocate<int32_t>(batch.rows().count + 1);
  ForEachAsync(
      batch.rows().count + 1,
      [=] WS_KERNEL(int32_t row) {
        const int32_t p = pieces.PieceOf(row);
        kept[row] =
            static_cast<int32_t>(Min<int64_t>(given[p] + offsets[row] - asked[p], given[p + 1]));
      },
      workspace);
  batch.SetOffsets(kept, std::move(piece_bytes));
}

}  // namespace warpstring
