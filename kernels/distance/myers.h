#pragma once

// Myers's bit-parallel edit distance, in Hyyrö's form. One row is the pattern, with a bit for each
// character, and the other is the text, of which each character advances a column of the matrix.

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

struct Symbol {
  uint32_t value;  // Below 2^21.
  int32_t bytes;
};

// The character at the start of `left` bytes. An invalid byte becomes a lone surrogate, as in
// Python, so that it equals only itself.
WS_HOST_DEVICE Symbol SymbolAt(const uint8_t* at, int32_t left) {
  const uint8_t lead = at[0];
  if (lead < 0x80) return {lead, 1};
  const Utf8Sequence sequence = DecodeUtf8(at, left);
  return sequence.valid() ? Symbol{sequence.rune, sequence.bytes} : Symbol{0xdc00U + lead, 1};
}

// A match table says where a symbol occurs in a pattern. An ASCII symbol has an entry of its own.
// Any other has one for each seven of its bits, and occurs where all three agree, so the table is
// small whatever the alphabet.
struct MatchEntries {
  static constexpr int32_t kAscii = 128;
  static constexpr int32_t kAll = 512;

  WS_HOST_DEVICE static uint32_t Low(uint32_t symbol) { return 128 + (symbol & 127); }
  WS_HOST_DEVICE static uint32_t Middle(uint32_t symbol) { return 256 + (symbol >> 7 & 127); }
  WS_HOST_DEVICE static uint32_t High(uint32_t symbol) { return 384 + (symbol >> 14); }

  template <typename Visit>
  WS_HOST_DEVICE static void ForEach(uint32_t symbol, Visit visit) {
    if (symbol < kAscii) {
      visit(symbol);
    } else {
      visit(Low(symbol));
      visit(Middle(symbol));
      visit(High(symbol));
    }
  }
};

// Where the matrix rises and falls by one from each cell to the next. Bits is a word, or a vector
// of them, which is why nothing here is passed by value.
template <typename Bits>
struct Deltas {
  Bits up;
  Bits down;
};

// Advances one word of a column. `carry` comes in as the horizontal delta above the word, in its
// lowest bits, and goes out as the one at the word's last row.
template <int kWordBits, typename Bits>
WS_HOST_DEVICE void AdvanceColumn(const Bits& matches, Deltas<Bits>& column, Deltas<Bits>& carry) {
  const Bits seeds = matches | carry.down;
  const Bits level = (((seeds & column.up) + column.up) ^ column.up) | seeds | column.down;
  const Bits up = column.down | ~(level | column.up);
  const Bits down = level & column.up;
  const Bits up_before = (up << 1) + carry.up;
  column.up = (down << 1) | carry.down | ~(level | up_before);
  column.down = up_before & level;
  carry.up = up >> (kWordBits - 1);
  carry.down = down >> (kWordBits - 1);
}

// The same for a pattern of one word.
template <typename Bits>
WS_HOST_DEVICE void AdvanceColumn(const Bits& matches, Deltas<Bits>& column) {
  Deltas<Bits> top = {Bits{} + 1, Bits{}};
  AdvanceColumn<1>(matches, column, top);
}

// A word whose lowest `count` bits are set. Any count is allowed.
template <typename Word>
WS_HOST_DEVICE Word LowOnes(int32_t count) {
  if (count >= static_cast<int32_t>(8 * sizeof(Word))) return ~Word{0};
  return (Word{1} << Max(count, 0)) - 1;
}

// How much a column grows over the rows in `mask`. The distance is the text's length plus this, for
// the last column.
template <typename Word>
WS_HOST_DEVICE int32_t RiseOf(const Deltas<Word>& column, Word mask) {
  const Word up = column.up & mask;
  const Word down = column.down & mask;
  int32_t rise = CountOnes(static_cast<uint64_t>(up)) - CountOnes(static_cast<uint64_t>(down));
  if constexpr (sizeof(Word) > sizeof(uint64_t)) {
    rise += CountOnes(static_cast<uint64_t>(up >> 64));
    rise -= CountOnes(static_cast<uint64_t>(down >> 64));
  }
  return rise;
}

}  // namespace warpstring
