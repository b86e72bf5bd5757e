#include "kernels/device/launch.cuh"
#include "kernels/device/ranked_bits.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/keep_marked.cuh"
#include "kernels/pipeline/keep_ranges.h"
#include "kernels/text/lead_bytes.cuh"
#include "kernels/text/spacing.h"
#include "kernels/text/whitespace.h"

namespace warpstring {
namespace {

// Marks the bytes that are no part of whitespace.
RankedBits MarkNonSpaceAsync(DeviceBatch& batch) {
  const DeviceRows rows = batch.rows();
  const RowFinder finder = batch.row_finder();
  return MarkBytesAsync(
      rows.bytes,
      [=] WS_KERNEL(int32_t begin, int32_t end) {
        const ByteSurroundings bytes(rows.data, begin);
        uint64_t spaces = bytes.Where([](uint32_t word) { return FlagAsciiWhitespace(word); });
        if (!bytes.IsAscii()) {
          const uint64_t leads = bytes.Where([](uint32_t word) {
            return FlagBytesOf(word, 0xc2) | FlagBytesIn(word, 0xe1, 0xe3);
          });
          const uint64_t rest = ContinuationsOf(
              leads, bytes, end, rows.data, finder,
              [](const uint8_t* at, int32_t left) { return WhitespaceAt(at, left); });
          spaces |= rest | rest >> 1;
        }
        return ByteSurroundings::WithoutMargins(~spaces);
      },
      batch.workspace());
}

// Every bit up to the highest that is set.
WS_DEVICE uint32_t FillBelowHighest(uint32_t bits) {
  WS_UNROLL
  for (int shift = 1; shift < 32; shift *= 2) bits |= bits >> shift;
  return bits;
}

}  // namespace

void TrimStep::RunCuda(DeviceBatch& batch) const {
  const DeviceRows rows = batch.rows();
  const RankedBits text = MarkNonSpaceAsync(batch);
  const RowRanges ranges = AllocateRowRanges(batch);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const int32_t begin = rows.offsets[row];
        const int32_t end = rows.offsets[row + 1];
        const int32_t first = text.Rank(begin);
        const int32_t last = text.Rank(end) - 1;
        const bool blank = last < first;
        const int32_t start = blank ? begin : text.Select(first, begin, end);
        ranges.starts[row] = start;
        ranges.sizes[row] = blank ? 0 : text.Select(last, begin, end) + 1 - start;
      },
      batch.workspace());
  KeepRowRanges(batch, ranges);
}

// Of each run of whitespace with text on both sides in its row, the first byte stays, as a space.
void CollapseWhitespaceStep::RunCuda(DeviceBatch& batch) const {
  const DeviceRows rows = batch.rows();
  const RowFinder finder = batch.row_finder();
  const RankedBits text = MarkNonSpaceAsync(batch);
  const RankedBits kept = MarkBytesAsync(
      rows.bytes,
      [=] WS_KERNEL(int32_t begin, int32_t end) {
        const uint32_t word = text.From(begin);
        const uint32_t gaps = ~word & (word << 1 | (begin > 0 ? text.From(begin - 1) : 0));
        uint32_t marks = word;
        if (gaps == 0) return marks;
        finder.ForEachRowIn(begin, end, [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
          const bool text_follows = row_end > end && text.Rank(row_end) > text.Rank(end);
          const auto inside =
              static_cast<uint32_t>(MaskBetween(row_begin + 1 - begin, row_end - begin));
          marks |= gaps & inside & (text_follows ? ~0U : FillBelowHighest(word & inside));
        });
        return marks;
      },
      batch.workspace());
  KeepMarkedBytes(batch, kept, [=] WS_KERNEL(int32_t at, uint8_t byte) {
    return text.Has(at) ? byte : uint8_t{' '};
  });
}

}  // namespace warpstring
