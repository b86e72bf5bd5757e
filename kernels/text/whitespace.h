#pragma once

// Whitespace as Python's str.split and str.strip have it, in UTF-8. Each such character starts with
// a byte that is no continuation, so it can be recognised without decoding what comes before.

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

inline constexpr int32_t kMaxWhitespaceBytes = 3;

// U+0009 to U+000D, and U+001C to U+0020.
WS_HOST_DEVICE bool IsAsciiWhitespace(uint8_t byte) {
  return static_cast<uint8_t>(byte - 0x09) < 5 || static_cast<uint8_t>(byte - 0x1c) < 5;
}

// Whether a whitespace character of several bytes can start with this one.
WS_HOST_DEVICE bool MayStartWideWhitespace(uint8_t byte) {
  return byte == 0xc2 || static_cast<uint8_t>(byte - 0xe1) < 3;
}

// The size of the whitespace character that starts with these bytes, or 0 if there is none. Pass 0
// for a byte past the row's end.
WS_HOST_DEVICE int32_t WhitespaceBytes(uint8_t first, uint8_t second, uint8_t third) {
  if (first < 0x80) return IsAsciiWhitespace(first) ? 1 : 0;
  if (first == 0xc2) return second == 0x85 || second == 0xa0 ? 2 : 0;
  const uint32_t code = uint32_t{first} << 16 | uint32_t{second} << 8 | third;
  const bool found = code == 0xe19a80 ||        // U+1680
                     code - 0xe28080 <= 0xa ||  // U+2000 to U+200A
                     code - 0xe280a8 <= 1 ||    // U+2028, U+2029
                     code == 0xe280af ||        // U+202F
                     code == 0xe2819f ||        // U+205F
                     code == 0xe38080;          // U+3000
  return found ? 3 : 0;
}

// The same for the character at `at`, where the row has `left` more bytes, at least one. The result
// never exceeds `left`.
WS_HOST_DEVICE int32_t WhitespaceAt(const uint8_t* at, int32_t left) {
  const uint8_t first = at[0];
  if (!MayStartWideWhitespace(first)) return IsAsciiWhitespace(first) ? 1 : 0;
  return WhitespaceBytes(first, left > 1 ? at[1] : 0, left > 2 ? at[2] : 0);
}

// The size of the whitespace character that ends just before `end`, or 0. The row has `before`
// bytes before `end`, at least one.
WS_HOST_DEVICE int32_t WhitespaceBefore(const uint8_t* end, int32_t before) {
  const uint8_t last = end[-1];
  if (last < 0x80) return IsAsciiWhitespace(last) ? 1 : 0;
  if (before < 2) return 0;
  const uint8_t middle = end[-2];
  if (middle == 0xc2) return WhitespaceBytes(middle, last, 0);
  return before > 2 && WhitespaceBytes(end[-3], middle, last) == 3 ? 3 : 0;
}

// Whether byte `index` of a row of `size` bytes is any part of a whitespace character.
WS_HOST_DEVICE bool InWhitespace(const uint8_t* row, int32_t size, int32_t index) {
  const uint8_t byte = row[index];
  if (byte < 0x80) return IsAsciiWhitespace(byte);
  for (int32_t back = 0; back < kMaxWhitespaceBytes && back <= index; ++back) {
    if (WhitespaceAt(row + index - back, size - index + back) > back) return true;
  }
  return false;
}

}  // namespace warpstring
