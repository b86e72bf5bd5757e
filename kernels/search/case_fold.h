#pragma once

// To ignore case, literals and rows are both folded: a character beyond ASCII becomes the lowest of
// its cases, so it may shrink but never grows. The automaton's byte classes then join A-Z to a-z.

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "kernels/core/device_stream.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

// The lowest case of each code point, up to the last that has several. The first use takes some
// 200 ms.
const std::shared_ptr<const DeviceTable>& FoldTable();

// A view of FoldTable(), on the host or the device.
struct Folds {
  const uint32_t* lowest;
  uint32_t size;

  // What is not UTF-8 stays as it is.
  WS_HOST_DEVICE Utf8Sequence Fold(Utf8Sequence sequence) const {
    if (sequence.bytes == 1 || sequence.rune >= size) return sequence;
    const uint32_t rune = lowest[sequence.rune];
    return {rune, rune < 0x80 ? 1 : rune < 0x800 ? 2 : rune < 0x10000 ? 3 : 4};
  }

  // Writes the folded form of the sequence at `from`, and returns its bytes. `to` may be `from` or
  // lie before it.
  WS_HOST_DEVICE int32_t Write(Utf8Sequence sequence, const uint8_t* from, uint8_t* to) const {
    Utf8Sequence folded = Fold(sequence);
    if (folded.rune == sequence.rune) {
      for (int32_t i = 0; i < folded.bytes; ++i) to[i] = from[i];
    } else {
      for (int32_t i = folded.bytes - 1; i > 0; --i, folded.rune >>= 6) {
        to[i] = static_cast<uint8_t>(0x80 | (folded.rune & 0x3f));
      }
      to[0] = static_cast<uint8_t>((folded.bytes == 1 ? 0 : 0xff00U >> folded.bytes) | folded.rune);
    }
    return folded.bytes;
  }
};

// The bytes that folding took out of some rows. Positions are between characters.
struct LostBytes {
  // For each, in order: where its character ends in the folded data.
  const int32_t* places = nullptr;
  int32_t count = 0;

  WS_HOST_DEVICE int32_t Original(int32_t folded) const {
    return folded + FirstNotBelow(places, 0, count, folded + 1);
  }

  WS_HOST_DEVICE int32_t Folded(int32_t original) const {
    int32_t low = 0;
    for (int32_t high = count; low < high;) {
      const int32_t middle = low + (high - low) / 2;
      if (places[middle] + middle < original) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return original - low;
  }
};

// Leads from positions in folded rows to those in the original ones.
struct Unfolder {
  LostBytes lost;
  const int32_t* folded_offsets = nullptr;
  const int32_t* offsets = nullptr;

  WS_HOST_DEVICE bool needed() const { return lost.count != 0; }

  template <typename Position>
  WS_HOST_DEVICE void Unfold(int32_t row, Position& position) const {
    position = lost.Original(folded_offsets[row] + static_cast<int32_t>(position)) - offsets[row];
  }
};

// Folds rows on the CPU, moves their offsets, and returns LostBytes::places. Nothing else may write
// to `data` meanwhile.
std::vector<int32_t> FoldInPlace(uint8_t* data, absl::Span<int32_t> offsets);

}  // namespace warpstring
