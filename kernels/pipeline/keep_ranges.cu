#include "kernels/device/bit_window.cuh"
#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/keep_ranges.h"

namespace warpstring {

RowRanges AllocateRowRanges(DeviceBatch& batch) {
  const int32_t count = batch.rows().count;
  return {batch.workspace().Allocate<int32_t>(count),
          batch.workspace().Allocate<int32_t>(count + 1)};
}

void KeepRowRanges(DeviceBatch& batch, const RowRanges& ranges) {
  Workspace& workspace = batch.workspace();
  const DeviceRows in = batch.rows();
  PrefixSumAsync(ranges.sizes, in.count, workspace);
  batch.SetOffsets(ranges.sizes, batch.ReadAtPieces(ranges.sizes));

  const int32_t bytes = batch.rows().bytes;
  const RowFinder finder = batch.row_finder();
  uint8_t* out = batch.AllocateData(bytes);
  ForEachAsync(
      batch.rows().vectors(),
      [=] WS_KERNEL(int32_t index) {
        const int32_t begin = index * Vector::kBytes;
        BitWindow window = {};
        // Each row overwrites what the one before it brought from past its range.
        const auto take = [&](int32_t row, int32_t row_begin, int32_t /*row_end*/) {
          const int64_t source = ranges.starts[row] + (begin - row_begin);
          window.Take(BitWindow::Load(in.data, in.bytes, 8 * source), 8 * Max(row_begin - begin, 0),
                      BitWindow::kBits);
        };
        finder.ForEachRowIn(begin, Min(begin + Vector::kBytes, bytes), take);
        StoreAligned(out, index, window.ToVector());
      },
      workspace);
  batch.CommitData();
}

}  // namespace warpstring
