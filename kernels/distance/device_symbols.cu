#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/distance/device_symbols.h"
#include "kernels/distance/myers.h"
#include "kernels/pipeline/row_index.h"

namespace warpstring {
namespace {

// A bit for each byte that starts a character, and the number of those before each word of bits.
struct SymbolStarts {
  uint32_t* bits;
  int32_t* sums;

  WS_DEVICE bool At(int32_t byte) const { return (bits[byte / 32] >> (byte % 32) & 1) != 0; }
  WS_DEVICE int32_t Before(int32_t byte) const {
    return sums[byte / 32] + CountOnes(bits[byte / 32] & LowOnes<uint32_t>(byte % 32));
  }
};

WS_DEVICE uint32_t MarkSymbolStarts(const DeviceRows& rows, const RowFinder& finder,
                                    int32_t begin) {
  const int32_t end = Min(begin + 32, rows.bytes);
  uint32_t bits = 0;
  if (begin == end) return bits;
  finder.ForEachRowIn(begin, end, [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
    int32_t at = row_begin;
    if (at < begin) at += SequenceStart(rows.data + at, row_end - at, begin - at);
    for (; at < Min(end, row_end); at += SymbolAt(rows.data + at, row_end - at).bytes) {
      if (at >= begin) bits |= 1U << (at - begin);
    }
  });
  return bits;
}

}  // namespace

DeviceSymbols DecodeSymbolsAsync(const DeviceRows& rows, Workspace& workspace) {
  const RowFinder finder = BuildRowFinderAsync(rows, workspace);
  const int32_t words = rows.bytes / 32 + 1;
  const SymbolStarts starts = {workspace.Allocate<uint32_t>(words),
                               workspace.Allocate<int32_t>(words + 1)};
  auto* values = workspace.Allocate<uint32_t>(rows.bytes);
  auto* offsets = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      words,
      [=] WS_KERNEL(int32_t word) {
        const uint32_t bits = MarkSymbolStarts(rows, finder, word * 32);
        starts.bits[word] = bits;
        starts.sums[word] = CountOnes(bits);
      },
      workspace);
  PrefixSumAsync(starts.sums, words, workspace);
  ForEachAsync(
      Max(rows.bytes, rows.count + 1),
      [=] WS_KERNEL(int32_t at) {
        if (at <= rows.count) offsets[at] = starts.Before(rows.offsets[at]);
        if (at >= rows.bytes || !starts.At(at)) return;
        // A character of several bytes is known to be valid, and to end within its row.
        const int32_t left = starts.At(at + 1) ? 1 : rows.bytes - at;
        values[starts.Before(at)] = SymbolAt(rows.data + at, left).value;
      },
      workspace);
  return {values, offsets};
}

}  // namespace warpstring
