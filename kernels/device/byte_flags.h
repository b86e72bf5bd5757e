#pragma once

// Tests on the four bytes of a word at once. A result has the top bit of each byte that passes.

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

inline constexpr uint32_t kEveryByteFlag = 0x80808080;

// `first` and `last` are both ASCII, or both not.
WS_HOST_DEVICE uint32_t FlagBytesIn(uint32_t word, uint32_t first, uint32_t last) {
  const uint32_t low = word & ~kEveryByteFlag;
  const uint32_t from_first = low + (0x80 - (first & 0x7f)) * 0x01010101;
  const uint32_t past_last = low + (0x7f - (last & 0x7f)) * 0x01010101;
  return from_first & ~past_last & (first < 0x80 ? ~word : word) & kEveryByteFlag;
}

WS_HOST_DEVICE uint32_t FlagBytesOf(uint32_t word, uint32_t byte) {
  return FlagBytesIn(word, byte, byte);
}

// Digits, and letters of either case up to the lower-case `last`.
WS_HOST_DEVICE uint32_t FlagDigitsAndLetters(uint32_t word, uint32_t last) {
  return FlagBytesIn(word, '0', '9') | FlagBytesIn(word | 0x20202020, 'a', last);
}

// The flags as four bits, the first byte's lowest.
WS_HOST_DEVICE uint32_t PackByteFlags(uint32_t flags) { return flags * 0x00204081 >> 28; }

}  // namespace warpstring
