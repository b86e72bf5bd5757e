#include "kernels/device/launch.cuh"
#include "kernels/pipeline/row_index.h"

namespace warpstring {
namespace {

// Tiles of 1 KiB: 256 MiB then needs one wave of threads on an H100.
constexpr int kTileShift = TileSize(10, 3);

}  // namespace

RowFinder BuildRowFinderAsync(const DeviceRows& rows, Workspace& workspace) {
  const int32_t entries = DivideUp(rows.bytes, 1 << kTileShift) + 1;
  auto* tile_rows = workspace.Allocate<int32_t>(entries);
  ForEachAsync(
      entries,
      [=] WS_KERNEL(int32_t tile) {
        tile_rows[tile] = LastNotAbove(rows.offsets, 0, rows.count - 1, tile << kTileShift);
      },
      workspace);
  return {rows.offsets, tile_rows, kTileShift};
}

}  // namespace warpstring
