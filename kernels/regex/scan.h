#pragma once

// Runs a unit backwards over a row, on the host or the device. A row of n bytes has the boundaries
// 0 to n. Inside a character the state stays that of the boundary after it.

#include <cstdint>

#include "kernels/regex/unit.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

struct RowText {
  const uint8_t* data;
  int32_t size;

  WS_HOST_DEVICE uint32_t SideBefore(int32_t at) const {
    return at == 0 ? uint32_t{kRowEdge} : SideOf(data[at - 1]);
  }
  WS_HOST_DEVICE uint32_t SideAfter(int32_t at) const {
    return at == size ? uint32_t{kRowEdge} : SideOf(data[at]);
  }
  WS_HOST_DEVICE bool InsideCharacter(int32_t at) const {
    return at < size && SequenceStart(data, size, at) != at;
  }
};

// The boundaries from `begin` up to, but not including, `end`.
struct Stretch {
  int32_t begin;
  int32_t end;

  WS_HOST_DEVICE int32_t size() const { return end - begin; }
};

WS_HOST_DEVICE int32_t CountStretches(int32_t row_bytes, int32_t each) {
  return row_bytes / each + 1;
}

WS_HOST_DEVICE Stretch StretchOf(int32_t index, int32_t row_bytes, int32_t each) {
  return {index * each, Min((index + 1) * each, row_bytes + 1)};
}

WS_HOST_DEVICE void CopyWords(const uint32_t* from, uint32_t count, uint32_t* to) {
  for (uint32_t i = 0; i < count; ++i) to[i] = from[i];
}

// Writes the state with no live place at a boundary that is not inside a character. At the row's
// end that is the true one, and elsewhere a subset of it.
WS_HOST_DEVICE void SetIdle(const Unit& unit, const RowText& row, int32_t at, uint32_t* state) {
  for (uint32_t i = 0; i + 1 < unit.state_words; ++i) state[i] = 0;
  state[unit.state_words - 1] = unit.idle_states[row.SideAfter(at)];
}

WS_HOST_DEVICE const uint32_t* LivePlaces(const RegexTables& set, const Unit& unit,
                                          const uint32_t* state) {
  return unit.engine == Engine::kDfa ? set.words + *state + unit.class_count + kSides : state;
}

// The list of regexes that have a match starting at a boundary between two characters.
WS_HOST_DEVICE uint32_t StartingRegexes(const RegexTables& set, const Unit& unit,
                                        const uint32_t* state, uint32_t before) {
  if (unit.engine == Engine::kDfa) return set.words[*state + unit.class_count + before];
  const uint32_t context = ContextBetween(before, state[unit.live_words]);
  const uint32_t* firsts = set.words + unit.firsts + context * unit.context_words;
  uint32_t any = unit.empty_condition >> context & 1;
  for (uint32_t w = 0; w < unit.live_words; ++w) any |= state[w] & firsts[w];
  return any != 0 ? unit.regexes : kNoRegexes;
}

// The places from which an edge leads to a live one, or to the end of a match. Returns its steps.
WS_HOST_DEVICE uint32_t FindSources(const RegexTables& set, const Unit& unit,
                                    const uint32_t* __restrict live, uint32_t context,
                                    uint32_t* __restrict sources) {
  const uint32_t words = unit.live_words;
  const uint32_t* shifts = set.words + unit.shifts;
  const uint32_t* loops = set.words + unit.loops;
  const uint32_t* lasts = set.words + unit.lasts + context * unit.context_words;
  for (uint32_t w = 0; w < words; ++w) {
    const uint32_t shifted = live[w] << 1 | (w > 0 ? live[w - 1] >> 31 : 0);
    sources[w] = (shifted & shifts[w]) | (live[w] & loops[w]) | lasts[w];
  }
  uint32_t steps = words;
  uint32_t done = 0;  // The first places of a choice share one list.
  for (uint32_t w = 0; w < words; ++w) {
    for (uint32_t far = live[w] & set.words[unit.far_targets + w]; far != 0; far &= far - 1) {
      const uint32_t list = set.words[unit.far_lists + w * 32 + LowestOne(far)];
      ++steps;
      if (list == done) continue;
      done = list;
      for (uint32_t i = 0;; ++i, ++steps) {
        const auto source = set.Get<FarSource>(list, i);
        if (source.condition == 0) break;
        if (Holds(source.condition, context)) sources[source.word] |= source.places;
      }
    }
  }
  return steps;
}

// What one backward step over a byte meets.
struct Crossing {
  static constexpr uint32_t kNoClass = ~uint32_t{0};

  bool inside;          // Whether the boundary that it leaves is inside a character.
  uint32_t side;        // Of the byte.
  uint32_t rune_class;  // Of the character that the byte starts, if any.
};

// Decodes each character once, for boundaries that fall one by one.
class BackwardReader {
 public:
  WS_HOST_DEVICE Crossing Cross(const RegexTables& set, const Unit& unit, const RowText& row,
                                int32_t at) {
    if (at == 0) return {false, kRowEdge, Crossing::kNoClass};
    const uint32_t byte = row.data[at - 1];
    if (byte < 0x80 || set.binary) {
      return {false, SideOf(byte), set.Get<uint16_t>(unit.byte_classes, byte)};
    }
    if (at <= start_) {
      start_ = SequenceStart(row.data, row.size, at - 1);
      const Utf8Sequence sequence = DecodeUtf8(row.data + start_, row.size - start_);
      end_ = start_ + sequence.bytes;
      const int32_t range = LastNotAbove(set.words + unit.wide_starts, 0,
                                         static_cast<int32_t>(unit.wide_count) - 1, sequence.rune);
      class_ = set.words[unit.wide_classes + range];
    }
    return {at < end_, kOtherByte, at - 1 == start_ ? class_ : Crossing::kNoClass};
  }

 private:
  int32_t start_ = INT32_MAX;
  int32_t end_ = 0;
  uint32_t class_ = 0;
};

// A DFA reads this many aligned bytes at once, and writes their states together.
inline constexpr int32_t kTraceGroup = 8;

WS_HOST_DEVICE void StoreTraceGroup(const Vector (&states)[2], uint32_t* trace) {
#ifdef __CUDA_ARCH__
  // A GPU thread's single words would each take a memory transaction.
  if (reinterpret_cast<uintptr_t>(trace) % sizeof(Vector) == 0) {
    StoreAligned(trace, 0, states[0]);
    StoreAligned(trace, 1, states[1]);
    return;
  }
#endif
  WS_UNROLL
  for (int i = 0; i < kTraceGroup; ++i) trace[i] = states[i / 4].words[i % 4];
}

template <bool kTrace, typename OnStart>
WS_HOST_DEVICE void ScanDfa(const RegexTables& set, const Unit& unit, const RowText& row,
                            Stretch stretch, uint32_t* kept_state, uint32_t* trace,
                            OnStart on_start) {
  const uint32_t* words = set.words;
  const uint32_t* starts = words + unit.class_count;
  const uint32_t* byte_classes = words + unit.byte_classes;
  const uint64_t wide_bits = set.binary ? 0 : 0x8080808080808080;
  const int32_t lowest_for_eight = Max(stretch.begin + 7, 8);
  uint32_t state = *kept_state;
  BackwardReader reader;
  for (int32_t at = stretch.end - 1; at >= stretch.begin;) {
    if (at >= lowest_for_eight && reinterpret_cast<uintptr_t>(row.data + at) % 8 == 0) {
      if (const auto eight = LoadAligned<uint64_t>(row.data + at, -1); (eight & wide_bits) == 0) {
        Vector states[2];
#ifndef __CUDACC__
#pragma GCC unroll 8
#endif
        WS_UNROLL
        for (int shift = 56; shift >= 0; shift -= 8) {
          const uint32_t byte = eight >> shift & 0xff;
          const uint32_t next = (words + LoadAligned<uint16_t>(byte_classes, byte))[state];
          states[shift / 32].words[shift / 8 % 4] = state;
          if ((next & Unit::kStarts) != 0) on_start(at, starts[state + SideOf(byte)]);
          state = next & ~Unit::kStarts;
          --at;
        }
        if constexpr (kTrace) StoreTraceGroup(states, trace + (at + 1 - stretch.begin));
        continue;
      }
    }
    const Crossing crossing = reader.Cross(set, unit, row, at);
    if constexpr (kTrace) trace[at - stretch.begin] = state;
    const uint32_t list = crossing.inside ? unit.inner_starts : starts[state + crossing.side];
    if (list != kNoRegexes) on_start(at, list);
    if (crossing.rune_class != Crossing::kNoClass) {
      state = words[state + crossing.rune_class] & ~Unit::kStarts;
    }
    --at;
  }
  *kept_state = state;
}

// Takes an NFA's state, which is followed by scratch space, over a character. Returns its steps.
WS_HOST_DEVICE uint32_t StepNfa(const RegexTables& set, const Unit& unit, const Crossing& crossing,
                                uint32_t* state) {
  const uint32_t words = unit.live_words;
  uint32_t* sources = state + unit.state_words;
  const uint32_t steps =
      FindSources(set, unit, state, ContextBetween(crossing.side, state[words]), sources);
  const uint32_t* takers = set.words + unit.takers + crossing.rune_class * words;
  for (uint32_t w = 0; w < words; ++w) state[w] = sources[w] & takers[w];
  state[words] = unit.idle_states[crossing.side];
  return steps;
}

template <bool kTrace, typename OnStart>
WS_HOST_DEVICE int64_t ScanNfa(const RegexTables& set, const Unit& unit, const RowText& row,
                               Stretch stretch, uint32_t* kept_state, uint32_t* trace,
                               OnStart on_start) {
  // A warp's local arrays are interleaved, so its threads share their loads and stores.
  constexpr uint32_t kMaxLocalWords = 96;
  uint32_t local[2 * kMaxLocalWords];
  const uint32_t words = unit.state_words;
  uint32_t* state = words <= kMaxLocalWords ? local : kept_state;
  CopyWords(kept_state, words, state);
  int64_t steps = 0;
  BackwardReader reader;
  for (int32_t at = stretch.end - 1; at >= stretch.begin; --at) {
    const Crossing crossing = reader.Cross(set, unit, row, at);
    if constexpr (kTrace) CopyWords(state, words, trace + int64_t{at - stretch.begin} * words);
    const uint32_t list =
        crossing.inside ? unit.inner_starts : StartingRegexes(set, unit, state, crossing.side);
    if (list != kNoRegexes) on_start(at, list);
    if (crossing.rune_class != Crossing::kNoClass) steps += StepNfa(set, unit, crossing, state);
  }
  CopyWords(state, words, kept_state);
  return steps;
}

// Takes `state` from that at the stretch's last boundary to that at the one before its first. It is
// followed by as many words of scratch space. Calls on_start(boundary, list) wherever matches
// start, and with kTrace writes each boundary's state to `trace`. Returns its steps.
template <bool kTrace, typename OnStart>
WS_HOST_DEVICE int64_t ScanStretch(const RegexTables& set, const Unit& unit, const RowText& row,
                                   Stretch stretch, uint32_t* state, uint32_t* trace,
                                   OnStart on_start) {
  if (unit.engine == Engine::kNfa) {
    return stretch.size() + ScanNfa<kTrace>(set, unit, row, stretch, state, trace, on_start);
  }
  ScanDfa<kTrace>(set, unit, row, stretch, state, trace, on_start);
  return stretch.size();
}

}  // namespace warpstring
