#pragma once

// A bit for each byte of a buffer, with running counts. A kernel marks bytes 32 at a time; after
// that, one thread can count or find the marks of any range, however long, in a few loads.

#include <cstdint>

#include "kernels/core/workspace.h"
#include "kernels/device/byte_flags.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"

namespace warpstring {

// Bits [begin, end), as far as they lie below bit 63.
WS_DEVICE uint64_t MaskBetween(int32_t begin, int32_t end) {
  return ((uint64_t{1} << Clamp(end, 0, 63)) - 1) & ~((uint64_t{1} << Clamp(begin, 0, 63)) - 1);
}

struct RankedBits {
  static constexpr int32_t kWordBits = 32;

  const uint32_t* words;  // They reach the position after the last byte, which is never marked.
  const int32_t* ranks;   // The marks before each word, and then all of them.

  // The marks from `position` to the end of its word, lowest first.
  WS_DEVICE uint32_t From(int32_t position) const {
    return words[position >> 5] >> (position & 31);
  }
  WS_DEVICE bool Has(int32_t position) const { return (From(position) & 1) != 0; }

  // How many marks come before `position`.
  WS_DEVICE int32_t Rank(int32_t position) const {
    return ranks[position >> 5] + CountOnes(words[position >> 5] & ((1U << (position & 31)) - 1));
  }

  // The position of the mark with this rank, which lies in [begin, end).
  WS_DEVICE int32_t Select(int32_t rank, int32_t begin, int32_t end) const {
    const int32_t index = LastNotAbove(ranks, begin >> 5, (end - 1) >> 5, rank);
    const uint32_t word = words[index];
    const int32_t before = rank - ranks[index];
    int32_t bit = 0;
    WS_UNROLL
    for (int32_t stride = kWordBits / 2; stride > 0; stride /= 2) {
      if (CountOnes(word & ((1U << (bit + stride)) - 1)) <= before) bit += stride;
    }
    return index * kWordBits + bit;
  }
};

// The bytes of one word of marks, with four more on either side. Those outside the buffer are
// arbitrary. In its masks, bit i stands for the byte at origin + i.
struct ByteSurroundings {
  static constexpr int32_t kMargin = 4;
  static constexpr int kWords = 2 * Vector::kWords + 2;

  int32_t origin;
  uint32_t words[kWords];

  WS_DEVICE ByteSurroundings(const uint8_t* data, int32_t begin) : origin(begin - kMargin) {
    const auto low = LoadAligned<Vector>(data + begin, 0);
    const auto high = LoadAligned<Vector>(data + begin, 1);
    words[0] = begin > 0 ? LoadAligned<uint32_t>(data + begin, -1) : 0;
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) {
      words[1 + i] = low.words[i];
      words[1 + Vector::kWords + i] = high.words[i];
    }
    words[kWords - 1] = LoadAligned<uint32_t>(data + begin, kWords - 2);
  }

  // `flag` is a test in the manner of byte_flags.h.
  template <typename Flag>
  WS_DEVICE uint64_t Where(Flag flag) const {
    uint64_t mask = 0;
    WS_UNROLL
    for (int i = 0; i < kWords; ++i) mask |= uint64_t{PackByteFlags(flag(words[i]))} << (4 * i);
    return mask;
  }

  WS_DEVICE bool IsAscii() const {
    uint32_t all = 0;
    WS_UNROLL
    for (const uint32_t word : words) all |= word;
    return (all & kEveryByteFlag) == 0;
  }

  WS_DEVICE uint64_t Between(int32_t begin, int32_t end) const {
    return MaskBetween(begin - origin, end - origin);
  }

  WS_DEVICE static uint32_t WithoutMargins(uint64_t mask) {
    return static_cast<uint32_t>(mask >> kMargin);
  }
};

// mark(begin, end) gives the word for those bytes, of which there are 1 to 32.
template <typename Mark>
RankedBits MarkBytesAsync(int32_t bytes, Mark mark, Workspace& workspace) {
  const int32_t count = bytes / RankedBits::kWordBits + 1;
  auto* words = workspace.Allocate<uint32_t>(count);
  auto* ranks = workspace.Allocate<int32_t>(count + 1);
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t index) {
        const int32_t begin = index * RankedBits::kWordBits;
        const int32_t end = Min(begin + RankedBits::kWordBits, bytes);
        uint32_t word = 0;
        if (begin < end) word = mark(begin, end) & MaskBetween(0, end - begin);
        words[index] = word;
        ranks[index] = CountOnes(word);
      },
      workspace);
  PrefixSumAsync(ranks, count, workspace);
  return {words, ranks};
}

}  // namespace warpstring
