#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/ranked_bits.cuh"
#include "kernels/pipeline/claim_rows.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/fault_sink.cuh"
#include "kernels/pipeline/keep_marked.cuh"
#include "kernels/transform/hex.h"
#include "kernels/transform/percent.h"

namespace warpstring {
namespace {

// Encodes bytes [begin, end), to out[target] and on.
void WriteEscapesAsync(const uint8_t* data, const RankedBits& escaped, int32_t begin, int32_t end,
                       uint8_t* out, int32_t target, Workspace& workspace) {
  ForEachAsync(
      begin < end ? DivideUp(end, 4) - begin / 4 : 0,
      [=] WS_KERNEL(int32_t thread) {
        const int32_t index = begin / 4 + thread;
        const auto word = LoadAligned<uint32_t>(data, index);
        const uint32_t marks = escaped.From(4 * index);
        const int32_t first = Max(4 * index, begin);
        const int32_t escapes = escaped.Rank(first) - escaped.Rank(begin);
        uint8_t* next = out + (target + (first - begin) + 2 * escapes);
        WS_UNROLL
        for (int i = 0; i < 4; ++i) {
          if (4 * index + i < begin || 4 * index + i >= end) continue;
          const uint8_t byte = word >> (8 * i);
          const bool escape = (marks >> i & 1) != 0;
          *next++ = escape ? '%' : byte;
          if (escape) {
            *next++ = UpperHexDigit(byte >> 4);
            *next++ = UpperHexDigit(byte & 15);
          }
        }
      },
      workspace);
}

WS_DEVICE uint64_t PercentSignsIn(const ByteSurroundings& bytes) {
  return bytes.Where([](uint32_t word) { return FlagBytesOf(word, '%'); });
}

// For each row, whether each % has its two digits. If `reports`, the other rows are faults.
const bool* JudgeEscapesAsync(DeviceBatch& batch, bool reports) {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  // This overlooks where rows end, which matters only to their last two bytes.
  const RankedBits strays = MarkBytesAsync(
      rows.bytes,
      [=] WS_KERNEL(int32_t begin, int32_t /*end*/) {
        const ByteSurroundings bytes(rows.data, begin);
        const uint64_t digits =
            bytes.Where([](uint32_t word) { return FlagDigitsAndLetters(word, 'f'); });
        return ByteSurroundings::WithoutMargins(PercentSignsIn(bytes) &
                                                ~(digits >> 1 & digits >> 2));
      },
      workspace);
  const FaultSink faults = reports ? batch.faults() : FaultSink{};
  auto* valid = workspace.Allocate<bool>(rows.count);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const int32_t begin = rows.offsets[row];
        const int32_t end = rows.offsets[row + 1];
        bool good = strays.Rank(end) == strays.Rank(begin);
        for (int32_t at = Max(begin, end - 2); at < end; ++at) good &= rows.data[at] != '%';
        if (!good && reports) faults.Report(row, PercentDecodeStep::kStrayPercent);
        valid[row] = good;
      },
      workspace);
  return valid;
}

}  // namespace

void PercentEncodeStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const RankedBits escaped = MarkBytesAsync(
      rows.bytes,
      [=] WS_KERNEL(int32_t begin, int32_t /*end*/) {
        return ByteSurroundings::WithoutMargins(
            ~ByteSurroundings(rows.data, begin).Where([](uint32_t word) {
              return FlagUnreserved(word);
            }));
      },
      workspace);
  auto* offsets = workspace.Allocate<int64_t>(rows.count + 1);
  ForEachAsync(
      rows.count + 1,
      [=] WS_KERNEL(int32_t row) {
        offsets[row] = rows.offsets[row] + int64_t{2} * escaped.Rank(rows.offsets[row]);
      },
      workspace);
  const std::vector<int32_t> sources = batch.piece_bytes();
  ClaimRows(batch, offsets);

  // One launch for each run of pieces that were given room, and so nearly always one in all.
  const std::vector<int32_t>& targets = batch.piece_bytes();
  uint8_t* out = batch.AllocateData(batch.rows().bytes);
  size_t first = 0;
  for (size_t p = 0; p < sources.size(); ++p) {
    const bool last = p + 1 == sources.size();
    if (last || (sources[p] < sources[p + 1] && targets[p] == targets[p + 1])) {
      WriteEscapesAsync(rows.data, escaped, sources[first], sources[p], out, targets[first],
                        workspace);
      first = p + 1;
    }
  }
  batch.CommitData();
}

void PercentDecodeStep::RunCuda(DeviceBatch& batch) const {
  const DeviceRows rows = batch.rows();
  const RowFinder finder = batch.row_finder();
  const bool* valid = JudgeEscapesAsync(batch, !keep_invalid_);
  const RankedBits kept = MarkBytesAsync(
      rows.bytes,
      [=] WS_KERNEL(int32_t begin, int32_t end) {
        const ByteSurroundings bytes(rows.data, begin);
        const uint64_t signs = PercentSignsIn(bytes);
        uint64_t escapes = 0;
        if (signs != 0) {
          finder.ForEachRowIn(begin, end, [&](int32_t row, int32_t row_begin, int32_t row_end) {
            if (valid[row]) escapes |= signs & bytes.Between(row_begin, row_end);
          });
        }
        return ByteSurroundings::WithoutMargins(~(escapes << 1 | escapes << 2));
      },
      batch.workspace());
  KeepMarkedBytes(batch, kept, [=] WS_KERNEL(int32_t at, uint8_t byte) {
    const bool escape = byte == '%' && at + 1 < rows.bytes && !kept.Has(at + 1);
    return escape ? HexValue(rows.data[at + 1], rows.data[at + 2]) : byte;
  });
}

}  // namespace warpstring
