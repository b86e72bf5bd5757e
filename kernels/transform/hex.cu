#include <utility>
#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/fault_sink.cuh"
#include "kernels/transform/decoded_word.cuh"
#include "kernels/transform/hex.h"

namespace warpstring {
namespace {

// The four digits of two bytes.
WS_DEVICE uint32_t EncodePair(uint32_t pair) {
  const uint32_t spread = (pair & 0xff) | (pair & 0xff00) << 8;
  const uint32_t nibbles = (spread >> 4 | spread << 8) & 0x0f0f0f0f;
  const uint32_t letters = (nibbles + 0x06060606) >> 4 & 0x01010101;
  return nibbles + 0x30303030 + letters * ('a' - '0' - 10);
}

// Sets a row's flag if it holds a byte that is no digit.
void FlagBadDigitsAsync(const DeviceRows& rows, const RowFinder& finder, uint32_t* flags,
                        Workspace& workspace) {
  ForEachAsync(
      rows.vectors(),
      [=] WS_KERNEL(int32_t index) {
        const auto in = LoadAligned<Vector>(rows.data, index);
        uint32_t bad = 0;
        WS_UNROLL
        for (int i = 0; i < Vector::kBytes; ++i) bad |= IsHexDigit(in.Byte(i)) ? 0 : 1U << i;
        if (bad == 0) return;
        const int32_t begin = index * Vector::kBytes;
        const int32_t end = Min(begin + Vector::kBytes, rows.bytes);
        finder.ForEachRowIn(begin, end, [&](int32_t row, int32_t row_begin, int32_t row_end) {
          const uint32_t mask =
              (1U << (Min(row_end, end) - begin)) - (1U << Max(row_begin - begin, 0));
          if ((bad & mask) != 0 && flags[row] == 0) AtomicOr(flags + row, 1);
        });
      },
      workspace);
}

void WriteDecodedAsync(const DeviceRows& in, const DeviceRows& out, const RowFinder& finder,
                       uint8_t* data, Workspace& workspace) {
  ForEachAsync(
      DivideUp(out.bytes, 8),
      [=] WS_KERNEL(int32_t index) {
        const auto decode = [](const uint8_t* row, int64_t i) -> uint8_t {
          return HexValue(row[2 * i], row[2 * i + 1]);
        };
        StoreAligned(data, index, DecodedWord(in, finder, out.bytes, index, decode));
      },
      workspace);
}

}  // namespace

void HexEncodeStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  uint8_t* out = batch.AllocateData(2 * rows.bytes);
  ForEachAsync(
      DivideUp(rows.bytes, 8),
      [=] WS_KERNEL(int32_t index) {
        const auto in = LoadAligned<uint64_t>(rows.data, index);
        Vector digits;
        WS_UNROLL
        for (int i = 0; i < Vector::kWords; ++i) {
          digits.words[i] = EncodePair(static_cast<uint32_t>(in >> (16 * i)));
        }
        StoreAligned(out, index, digits);
      },
      workspace);
  auto* offsets = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      rows.count + 1, [=] WS_KERNEL(int32_t row) { offsets[row] = 2 * rows.offsets[row]; },
      workspace);
  std::vector<int32_t> piece_bytes = batch.piece_bytes();
  for (int32_t& start : piece_bytes) start *= 2;
  batch.SetOffsets(offsets, std::move(piece_bytes));
  batch.CommitData();
}

void HexDecodeStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  auto* bad_digits = workspace.AllocateFilled<uint32_t>(rows.count, 0);
  FlagBadDigitsAsync(rows, batch.row_finder(), bad_digits, workspace);

  const bool keep = keep_invalid_;
  const FaultSink faults = keep ? FaultSink{} : batch.faults();
  auto* offsets = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const int32_t size = rows.Size(row);
        const bool bad = bad_digits[row] != 0 || size % 2 != 0;
        if (bad && !keep) faults.Report(row, bad_digits[row] != 0 ? kBadDigit : kOddLength);
        offsets[row] = bad && keep ? size : size / 2;
      },
      workspace);
  PrefixSumAsync(offsets, rows.count, workspace);

  batch.SetOffsets(offsets, batch.ReadAtPieces(offsets));
  uint8_t* out = batch.AllocateData(batch.rows().bytes);
  WriteDecodedAsync(rows, batch.rows(), batch.row_finder(), out, workspace);
  batch.CommitData();
}

}  // namespace warpstring
