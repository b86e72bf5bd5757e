#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/hash/position_bits.h"
#include "kernels/hash/shingle_units.h"
#include "kernels/search/unit_marks.h"
#include "kernels/text/whitespace.h"

namespace warpstring {
namespace {

namespace bits = position_bits;

// One word of two bitmaps.
struct alignas(8) ShingleMarks {
  uint32_t ends;  // The last byte of each unit.
  uint32_t kept;  // The bytes of words.

  // Both counts in one number, for one scan: kept bytes above, and units below.
  WS_DEVICE int64_t CountBelow(int32_t bit) const {
    return int64_t{CountOnes(kept & bits::Below(bit))} << 32 | CountOnes(ends & bits::Below(bit));
  }
};

struct ShingleRanks {
  ShingleMarks* marks;
  int64_t* sums;

  WS_DEVICE int32_t UnitsBefore(int32_t at) const {
    const int32_t word = bits::WordOf(at);
    return static_cast<int32_t>(sums[word] + marks[word].CountBelow(bits::BitOf(at)));
  }
};

// These two take the bytes of one word of the bitmaps, at least one.
WS_DEVICE ShingleMarks MarkCharacterEnds(const uint8_t* data, const RowFinder& finder,
                                         int32_t begin, int32_t end) {
  uint32_t all = 0;
  WS_UNROLL
  for (int half = 0; half < 2; ++half) {
    const auto vector = LoadAligned<Vector>(data + begin, half);
    all |= vector.words[0] | vector.words[1] | vector.words[2] | vector.words[3];
  }
  if ((all & 0x80808080) == 0) return {bits::Below(end - begin), 0};
  UnitMarks marks = {};
  finder.ForEachRowIn(begin, end, [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
    marks.Add(data + row_begin, row_end - row_begin, begin - row_begin, /*utf16=*/false);
  });
  return {marks.ends, 0};
}

WS_DEVICE ShingleMarks MarkWordEnds(const uint8_t* data, const RowFinder& finder, int32_t begin,
                                    int32_t end) {
  ShingleMarks marks = {};
  finder.ForEachRowIn(begin, end, [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
    uint64_t kept = 0;  // With one byte more, which says whether the last ends a word.
    for (int32_t at = Max(begin, row_begin); at < Min(end + 1, row_end); ++at) {
      if (!InWhitespace(data + row_begin, row_end - row_begin, at - row_begin))
        kept |= uint64_t{1} << (at - begin);
    }
    marks.kept |= static_cast<uint32_t>(kept);
    marks.ends |= static_cast<uint32_t>(kept & ~(kept >> 1));
  });
  return marks;
}

}  // namespace

ShingleUnits FindShingleUnitsAsync(DeviceBatch& batch, bool words) {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const RowFinder finder = batch.row_finder();
  const int32_t count = bits::WordsFor(rows.bytes);
  const ShingleRanks ranks = {workspace.Allocate<ShingleMarks>(count),
                              workspace.Allocate<int64_t>(count + 1)};
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t word) {
        const int32_t begin = word * bits::kPerWord;
        const int32_t end = Min(begin + bits::kPerWord, rows.bytes);
        const ShingleMarks marks = begin == end ? ShingleMarks{}
                                   : words      ? MarkWordEnds(rows.data, finder, begin, end)
                                                : MarkCharacterEnds(rows.data, finder, begin, end);
        ranks.marks[word] = marks;
        ranks.sums[word] = marks.CountBelow(bits::kPerWord);
      },
      workspace);
  PrefixSumAsync(ranks.sums, count, workspace);

  auto* firsts = workspace.Allocate<int32_t>(rows.count + 1);
  auto* bounds = workspace.Allocate<int32_t>(rows.bytes + 1);
  // Only a word at the end of its row gains a byte.
  uint8_t* joined = words ? workspace.Allocate<uint8_t>(int64_t{rows.bytes} + rows.count) : nullptr;
  ForEachAsync(
      rows.count + 1,
      [=] WS_KERNEL(int32_t row) {
        firsts[row] = ranks.UnitsBefore(rows.offsets[row]);
        if (row == 0) bounds[0] = 0;
      },
      workspace);
  // A warp takes several words of the bitmaps in turn: starting a thread for each byte takes longer
  // than this work does.
  constexpr int32_t kWordsPerWarp = 8;
  ForEachAsync(
      DivideUp(count, kWordsPerWarp) * bits::kPerWord,
      [=] WS_KERNEL(int32_t thread) {
        const int32_t bit = bits::BitOf(thread);
        const int32_t first = bits::WordOf(thread) * kWordsPerWarp;
        for (int32_t word = first; word < Min(first + kWordsPerWarp, count); ++word) {
          const ShingleMarks marks = ranks.marks[word];
          const int64_t rank = ranks.sums[word] + marks.CountBelow(bit);
          const auto unit = static_cast<int32_t>(rank);
          const int32_t at = word * bits::kPerWord + bit;
          const bool ends_unit = (marks.ends >> bit & 1) != 0;
          int32_t end = at + 1;
          if ((marks.kept >> bit & 1) != 0) {
            end = static_cast<int32_t>(rank >> 32) + unit;
            joined[end++] = rows.data[at];
            if (ends_unit) joined[end++] = ' ';
          }
          if (ends_unit) bounds[unit + 1] = end;
        }
      },
      workspace);
  return {words ? joined : rows.data, bounds, firsts, words ? 1 : 0};
}

}  // namespace warpstring
