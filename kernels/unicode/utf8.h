#pragma once

#include <cstdint>
#include <string>

#include "kernels/device/portable.h"
#include "kernels/unicode/rune_set.h"

namespace warpstring {

WS_HOST_DEVICE bool IsContinuation(uint8_t byte) { return (byte & 0xc0) == 0x80; }

// What starts at a byte: a lead byte with all its continuations, or else that one byte.
struct Utf8Sequence {
  static constexpr uint32_t kLoose = kMaxRune + 1;  // Well formed, but overlong or too high.
  static constexpr uint32_t kStray = kMaxRune + 2;  // One byte that starts nothing.

  uint32_t rune;
  int32_t bytes;

  // Whether Python would decode it. RE2 takes surrogates too.
  WS_HOST_DEVICE bool valid() const { return rune <= kMaxRune && (rune & ~0x7ffU) != 0xd800; }
};

// `left` bytes, at least one, may be read. Each is read once.
WS_HOST_DEVICE Utf8Sequence DecodeUtf8(const uint8_t* at, int32_t left) {
  const uint32_t lead = at[0];
  if (lead < 0x80) return {lead, 1};
  const int32_t bytes = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || bytes > left) return {Utf8Sequence::kStray, 1};
  uint32_t rune = lead & (0x7fU >> bytes);
  for (int32_t i = 1; i < bytes; ++i) {
    const uint8_t byte = at[i];
    if (!IsContinuation(byte)) return {Utf8Sequence::kStray, 1};
    rune = rune << 6 | (byte & 0x3f);
  }
  const uint32_t lowest = bytes == 2 ? 0x80 : bytes == 3 ? 0x800 : 0x10000;
  return {rune < lowest || rune > kMaxRune ? Utf8Sequence::kLoose : rune, bytes};
}

// Where the sequence starts that holds byte `index` of a row. That is `index` for a stray byte.
WS_HOST_DEVICE int32_t SequenceStart(const uint8_t* row, int32_t size, int32_t index) {
  int32_t start = index;
  while (start > 0 && start > index - 3 && IsContinuation(row[start])) --start;
  return start < index && start + DecodeUtf8(row + start, size - start).bytes > index ? start
                                                                                      : index;
}

inline void AppendUtf8(std::string& text, uint32_t rune) {
  const int more = rune < 0x80 ? 0 : rune < 0x800 ? 1 : rune < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(more == 0 ? rune : 0xff80 >> more | rune >> (6 * more)));
  for (int i = more - 1; i >= 0; --i)
    text.push_back(static_cast<char>(0x80 | (rune >> (6 * i) & 0x3f)));
}

}  // namespace warpstring
