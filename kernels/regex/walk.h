#pragma once

// Finds a row's matches from left to right, on the host or the device. The backward scan has said
// which places are live at each boundary, so the walk always takes the first edge to a live place.
// It never turns back and never reads past a match, which makes finding all matches linear.

#include <cstdint>

#include "kernels/regex/scan.h"

namespace warpstring {

inline constexpr uint32_t kAnyRegex = ~uint32_t{0};

// What the scans of one row have left, for its boundaries from `origin` on.
struct RowTraces {
  const uint32_t* units;
  const int64_t* starts;  // Of each unit's trace in `states`, and then the end. It may be empty.
  int32_t count;
  const uint32_t* states;
  int32_t origin;
  const uint32_t* marks;  // A bit for each boundary at which a match starts.
  int64_t origin_bit;
  uint32_t only;  // The one regex that takes part, or kAnyRegex.

  WS_HOST_DEVICE const uint32_t* StateAt(int32_t trace, const Unit& unit, int32_t at) const {
    return states + starts[trace] + int64_t{at - origin} * unit.state_words;
  }

  // The first marked boundary of the stretch, or its end.
  WS_HOST_DEVICE int32_t FirstMark(Stretch stretch) const {
    for (int32_t at = stretch.begin; at < stretch.end;) {
      const int64_t bit = origin_bit + at - origin;
      const uint32_t rest = marks[bit >> 5] >> (bit & 31);
      if (rest != 0) return Min(at + LowestOne(rest), stretch.end);
      at += static_cast<int32_t>(32 - (bit & 31));
    }
    return stretch.end;
  }
};

// All that one stretch's walk hands to the next.
struct WalkState {
  static constexpr int32_t kBetweenMatches = -1;

  int32_t at = 0;
  int32_t trace = kBetweenMatches;  // Of the unit whose match is under way.
  uint32_t edges = 0;               // Where that match may go on.

  WS_HOST_DEVICE bool Equals(const WalkState& other) const {
    return at == other.at && trace == other.trace && edges == other.edges;
  }
};

// Starts the match of the lowest regex that has one at walk.at, and returns that, or kAnyRegex.
WS_HOST_DEVICE uint32_t EnterMatch(const RegexTables& set, const RowText& row,
                                   const RowTraces& traces, bool inside, WalkState& walk) {
  uint32_t best = kAnyRegex;
  for (int32_t trace = 0; trace < traces.count; ++trace) {
    if (traces.starts[trace] == traces.starts[trace + 1]) continue;
    const Unit& unit = set.units[traces.units[trace]];
    const uint32_t list = inside ? unit.inner_starts
                                 : StartingRegexes(set, unit, traces.StateAt(trace, unit, walk.at),
                                                   row.SideBefore(walk.at));
    if (list == kNoRegexes) continue;
    const uint32_t id = traces.only != kAnyRegex ? traces.only : set.words[list + 1];
    if (id >= best) continue;
    best = id;
    walk.trace = trace;
    walk.edges = set.regexes[id].first_edges;
  }
  return best;
}

// Takes the match one character further, if it goes on.
WS_HOST_DEVICE bool ExtendMatch(const RegexTables& set, const RowText& row, const RowTraces& traces,
                                WalkState& walk, int64_t& steps) {
  if (walk.at == row.size) return false;
  const Unit& unit = set.units[traces.units[walk.trace]];
  const uint32_t* live = LivePlaces(set, unit, traces.StateAt(walk.trace, unit, walk.at));
  for (uint32_t i = 0;; ++i, ++steps) {
    const auto edge = set.Get<Edge>(walk.edges, i);
    if (edge.condition == 0) return false;  // Only if the bytes have changed since the scan.
    if (edge.condition != kAlways &&
        !Holds(edge.condition, ContextBetween(row.SideBefore(walk.at), row.SideAfter(walk.at)))) {
      continue;
    }
    if (edge.place == Edge::kAccept) return false;
    if ((live[edge.place / 32] >> (edge.place % 32) & 1) == 0) continue;
    walk.edges = set.words[unit.edge_lists + edge.place];
    walk.at += set.binary ? 1 : DecodeUtf8(row.data + walk.at, row.size - walk.at).bytes;
    return true;
  }
}

// How far RE2's GlobalReplace moves on after an empty match.
WS_HOST_DEVICE int32_t BytesAfterEmptyMatch(const RowText& row, int32_t at, bool binary) {
  if (binary || at == row.size) return 1;
  const Utf8Sequence next = DecodeUtf8(row.data + at, row.size - at);
  return next.rune <= kMaxRune ? next.bytes : 1;
}

// Walks until it has reached `end`, calling on_start(id, boundary) and on_end(boundary) by turns.
// Returns its steps.
template <typename OnStart, typename OnEnd>
WS_HOST_DEVICE int64_t WalkUntil(const RegexTables& set, const RowText& row,
                                 const RowTraces& traces, int32_t end, WalkState& walk,
                                 OnStart on_start, OnEnd on_end) {
  int64_t steps = 0;
  int32_t last_end = -1;
  while (walk.at < end) {
    if (walk.trace != WalkState::kBetweenMatches) {
      if (ExtendMatch(set, row, traces, walk, steps)) continue;
      on_end(last_end = walk.at);
      walk = {.at = walk.at};
    }
    const int32_t start = walk.at = traces.FirstMark({walk.at, end});
    if (start == end) break;
    const bool inside = !set.binary && row.InsideCharacter(start);
    const uint32_t id = EnterMatch(set, row, traces, inside, walk);
    if (id != kAnyRegex && !inside && ExtendMatch(set, row, traces, walk, steps)) {
      on_start(id, start);
      continue;
    }
    if (id != kAnyRegex && start != last_end) {
      on_start(id, start);
      on_end(start);
    }
    walk = {.at = start + BytesAfterEmptyMatch(row, start, set.binary)};
  }
  return steps;
}

}  // namespace warpstring
