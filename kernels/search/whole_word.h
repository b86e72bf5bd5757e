#pragma once

// Keeps the occurrences that have no word character beside them, in constant time a hit.
//
// All literals in a hit's chain share one edge. The other edge of a shorter one lies inside the
// longer, so the compiler has judged it, and has left out of each chain those that fail. Only the
// first literal's edges need the text.

#include <cstdint>
#include <memory>

#include "kernels/core/device_stream.h"
#include "kernels/search/automaton.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

// A bit for each code point that continues a word: letters, marks, digits and `_`, but not Han,
// kana or Thai. The first use takes some 200 ms.
const std::shared_ptr<const DeviceTable>& WordTable();

// Some text, and WordTable() in the same memory.
struct WordEdges {
  const uint32_t* table;
  const uint8_t* text;
  int32_t size;

  // Whether a byte is part of a word character. One that is not UTF-8, or not in the text, is not.
  WS_HOST_DEVICE bool InWord(int32_t index) const {
    if (index < 0 || index >= size) return false;
    uint32_t rune = text[index];
    if (rune >= 0x80) {
      const int32_t start = SequenceStart(text, size, index);
      rune = DecodeUtf8(text + start, size - start).rune;
    }
    return rune <= kMaxRune && (table[rune / 32] >> (rune % 32) & 1) != 0;
  }

  // The same for the byte beyond a literal that hit at `position`, on the side away from the hit.
  WS_HOST_DEVICE bool WordBeyond(int32_t position, uint32_t length, bool backwards) const {
    const auto bytes = static_cast<int32_t>(length);
    return InWord(backwards ? position + bytes : position - bytes);
  }

  // What is left of a hit's chain, or kNoTerminal.
  WS_HOST_DEVICE uint32_t Keep(const Automaton& automaton, int32_t position,
                               uint32_t terminal) const {
    if (InWord(automaton.backwards ? position - 1 : position + 1)) return kNoTerminal;
    // It turns more than once only within a character that the longer literal holds a part of.
    while (terminal != kNoTerminal &&
           WordBeyond(position, automaton.terminals[terminal].length, automaton.backwards)) {
      terminal = automaton.terminals[terminal].shorter;
    }
    return terminal;
  }
};

}  // namespace warpstring
