#include "kernels/bits/bit_step.h"
#include "kernels/device/bit_window.cuh"
#include "kernels/device/launch.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/fault_sink.cuh"

namespace warpstring {
namespace {

using Kind = BitMotion::Kind;

// A thread makes one vector of output. Most runs travel the same distance in every row, so it
// loads that window once, before it knows its rows, which then only decide what to take of it.
template <Kind kKind>
void MoveRowsAsync(const BitMotion& motion, const DeviceRows& rows, const RowFinder& finder,
                   uint8_t* out, Workspace& workspace) {
  const int64_t usual = Clamp(motion.delta, -kBeyondAnyRow, kBeyondAnyRow);
  ForEachAsync(
      rows.vectors(),
      [=] WS_KERNEL(int32_t index) {
        const int32_t begin = index * Vector::kBytes;
        const int64_t position = int64_t{begin} * 8;
        const BitWindow shifted = BitWindow::Load(rows.data, rows.bytes, position - usual);
        BitWindow window = {};
        if (kKind == Kind::kMove) window = BitWindow::From(LoadAligned<Vector>(rows.data, index));

        const auto visit = [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
          const int64_t row_start = int64_t{row_begin - begin} * 8;
          const auto copy = [&](int64_t run_begin, int64_t run_end, int64_t distance) {
            const int64_t first = Max<int64_t>(row_start + run_begin, 0);
            const int64_t end = Min<int64_t>(row_start + run_end, BitWindow::kBits);
            if (first >= end) return;
            window.Take(kKind != Kind::kRotate || distance == usual
                            ? shifted
                            : BitWindow::Load(rows.data, rows.bytes, position - distance),
                        static_cast<int>(first), static_cast<int>(end));
          };
          motion.template ForEachRun<kKind>(int64_t{row_end - row_begin} * 8, copy);
        };
        finder.ForEachRowIn(begin, Min(begin + Vector::kBytes, rows.bytes), visit);
        StoreAligned(out, index, window.ToVector());
      },
      workspace);
}

void ReportShortRowsAsync(const DeviceRows& rows, int64_t min_bytes, const FaultSink& faults,
                          Workspace& workspace) {
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        if (rows.Size(row) < min_bytes) faults.Report(row, 0);
      },
      workspace);
}

}  // namespace

void BitStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const RowFinder finder = batch.row_finder();
  uint8_t* out = batch.AllocateData(rows.bytes);
  switch (motion_.kind) {
    case Kind::kShift:
      MoveRowsAsync<Kind::kShift>(motion_, rows, finder, out, workspace);
      break;
    case Kind::kRotate:
      MoveRowsAsync<Kind::kRotate>(motion_, rows, finder, out, workspace);
      break;
    case Kind::kMove:
      ReportShortRowsAsync(rows, motion_.MinRowBytes(), batch.faults(), workspace);
      MoveRowsAsync<Kind::kMove>(motion_, rows, finder, out, workspace);
      break;
  }
  batch.CommitData();
}

}  // namespace warpstring
