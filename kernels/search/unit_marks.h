#pragma once

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

// Where characters end within 32 bytes. A character counts at its last byte, which is what rounds a
// position inside it down.
struct alignas(8) UnitMarks {
  static constexpr int32_t kBytes = 32;

  uint32_t ends;
  uint32_t pairs;  // The ends that count twice.

  static WS_HOST_DEVICE UnitMarks ForAscii() { return {~0U, 0}; }

  WS_HOST_DEVICE int32_t Total() const { return CountOnes(uint64_t{ends} << 32 | pairs); }

  // The units that end before byte `index`, which is below kBytes.
  WS_HOST_DEVICE int32_t Before(int32_t index) const {
    const uint32_t below = (1U << index) - 1;
    return UnitMarks{ends & below, pairs & below}.Total();
  }

  // Marks one row's part of the bytes. `first` is where they start, as a position in that row.
  WS_HOST_DEVICE void Add(const uint8_t* row, int32_t size, int32_t first, bool utf16) {
    const int32_t end = first + Min(size - first, kBytes);
    for (int32_t at = SequenceStart(row, size, Max(first, 0)); at < end;) {
      const Utf8Sequence sequence = DecodeUtf8(row + at, size - at);
      const int32_t bytes = sequence.valid() ? sequence.bytes : 1;
      at += bytes;
      if (at <= first || at > end) continue;
      const uint32_t bit = 1U << (at - 1 - first);
      ends |= bit;
      if (utf16 && bytes == 4) pairs |= bit;
    }
  }
};

}  // namespace warpstring
