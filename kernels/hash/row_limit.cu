#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/hash/row_limit.h"
#include "kernels/pipeline/fault_sink.cuh"

namespace warpstring {

void RowLimit::Enforce(DeviceBatch& batch) const {
  const DeviceRows rows = batch.rows();
  const int32_t max_bytes = max_bytes_;
  if (rows.bytes <= max_bytes) return;
  Workspace& workspace = batch.workspace();
  const PieceFinder pieces = batch.piece_finder();
  const FaultSink sink = {workspace.AllocateFilled<uint64_t>(pieces.count, 0xff), pieces, 0};
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        if (rows.Size(row) > max_bytes) sink.Report(row, 0);
      },
      workspace);
  const std::vector<uint64_t> lowest = workspace.Read(sink.lowest, 0, pieces.count);
  for (int32_t p = 0; p < pieces.count && workspace.ok(); ++p) {
    Piece& piece = *batch.pieces()[p];
    if (lowest[p] == FaultSink::kNone || !piece.live()) continue;
    piece.outcome.status.Update(
        TooCostly(static_cast<int32_t>(lowest[p] >> 32) - batch.piece_rows()[p]));
  }
}

}  // namespace warpstring
