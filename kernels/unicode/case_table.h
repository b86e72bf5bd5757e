#pragma once

#include <cstdint>
#include <memory>

#include "kernels/unicode/rune_table.h"
#include "kernels/unicode/ucd.h"

namespace warpstring {

// What a change of case does to one character.
struct CaseEntry {
  // Without kResized, what to XOR with the three bytes that end the character, the first lowest.
  // With it, the place in the table of the new text's size, which the text follows.
  static constexpr uint32_t kValue = 0xffffff;
  static constexpr uint32_t kResized = 1U << 24;
  // Only in the table for lower case. The value of a capital sigma gives the form that is not
  // final, and the other two flags decide which it takes.
  static constexpr uint32_t kSigma = 1U << 25;
  static constexpr uint32_t kCased = 1U << 26;
  static constexpr uint32_t kIgnorable = 1U << 27;

  uint32_t bits;

  WS_HOST_DEVICE uint32_t value() const { return bits & kValue; }
  WS_HOST_DEVICE bool resized() const { return (bits & kResized) != 0; }
  WS_HOST_DEVICE bool sigma() const { return (bits & kSigma) != 0; }
};

// The two small sigmas differ in this bit of their second byte.
inline constexpr uint8_t kFinalSigmaBit = 1;

enum class Casing : uint8_t { kUncased, kCased, kIgnorable };

struct CaseTable {
  const uint32_t* words;

  WS_HOST_DEVICE CaseEntry At(uint32_t rune) const { return {LookUpRune(words, rune)}; }

  // For a resized character.
  WS_HOST_DEVICE int32_t TextBytes(CaseEntry entry) const { return words[entry.value()]; }
  WS_HOST_DEVICE const uint8_t* Text(CaseEntry entry) const {
    return reinterpret_cast<const uint8_t*>(words + entry.value() + 1);
  }

  // The casing of the nearest character that is not ignorable, from the one that holds byte `at` of
  // a row in `direction`, 1 or -1. The row's ends are uncased. After `reach` ignorable characters
  // it gives kIgnorable, with `at` where the search would go on.
  WS_HOST_DEVICE Casing Nearest(const uint8_t* row, int32_t size, int32_t& at, int direction,
                                int32_t reach) const {
    for (; reach > 0; --reach) {
      if (at < 0 || at >= size) return Casing::kUncased;
      const int32_t start = SequenceStart(row, size, at);
      const Utf8Sequence sequence = DecodeUtf8(row + start, size - start);
      const uint32_t bits = At(sequence.rune).bits;
      if ((bits & CaseEntry::kIgnorable) == 0) {
        return (bits & CaseEntry::kCased) != 0 ? Casing::kCased : Casing::kUncased;
      }
      at = direction < 0 ? start - 1 : start + sequence.bytes;
    }
    return Casing::kIgnorable;
  }
};

// Built at its first use.
std::shared_ptr<const DeviceTable> CaseTableFor(CaseChange change);

}  // namespace warpstring
