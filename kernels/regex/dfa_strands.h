#pragma once

// Each step of a DFA waits for the load of the one before, so a core can take four at once for
// little more than one. The strands of a stretch run side by side from the idle state, whose live
// places are among the true ones: every start that they find is real. Each strand then runs again
// from its neighbour's last state, until it meets its first run, which is mostly within a word.

#include <array>
#include <cstdint>

#include "kernels/regex/scan.h"

namespace warpstring {

inline constexpr int32_t kStrands = 4;
inline constexpr int32_t kMinStrandBytes = 16;

// Scans all but the first few bytes of a stretch, or none if it is short or has wide characters.
// Calls on_list with each list of regexes that start, in no order and maybe more than once. Returns
// what is left for ScanStretch, which `state` is then ready for.
template <typename OnList>
Stretch ScanDfaInStrands(const RegexTables& set, const Unit& unit, const RowText& row,
                         Stretch stretch, uint32_t& state, OnList on_list) {
  const int32_t top = stretch.end - 1;
  const int32_t length = (stretch.end - Max(stretch.begin, 1)) / kStrands;
  if (length < kMinStrandBytes) return stretch;
  const int32_t bottom = top - kStrands * length;
  if (!set.binary) {
    uint8_t bits = 0;
    for (int32_t at = bottom; at < top; ++at) bits |= row.data[at];
    if (bits >= 0x80) return stretch;
  }

  const uint32_t* words = set.words;
  const uint32_t* byte_classes = words + unit.byte_classes;
  const auto follow = [&](uint32_t from, uint8_t byte) {
    return words[from + LoadAligned<uint16_t>(byte_classes, byte)];
  };
  const auto step = [&](uint32_t from, uint8_t byte) {
    const uint32_t next = follow(from, byte);
    if ((next & Unit::kStarts) != 0) [[unlikely]] {
      on_list(words[from + unit.class_count + SideOf(byte)]);
    }
    return next & ~Unit::kStarts;
  };

  std::array<uint32_t, kStrands> guesses = {state};
  for (int32_t i = 1; i < kStrands; ++i) SetIdle(unit, row, top - i * length, &guesses[i]);
  std::array<uint32_t, kStrands> ends = guesses;
  for (const uint8_t* at = row.data + top - 1; at >= row.data + top - length; --at) {
#pragma GCC unroll 4
    for (int32_t i = 0; i < kStrands; ++i) ends[i] = step(ends[i], *(at - int64_t{i} * length));
  }

  state = ends[0];
  for (int32_t i = 1; i < kStrands; ++i) {
    uint32_t guess = guesses[i];
    const int32_t last = top - (i + 1) * length;
    for (int32_t at = last + length - 1; at >= last && state != guess; --at) {
      state = step(state, row.data[at]);
      guess = follow(guess, row.data[at]) & ~Unit::kStarts;
    }
    if (state == guess) state = ends[i];
  }
  return {stretch.begin, bottom + 1};
}

}  // namespace warpstring
