#pragma once

// Finds a row's matches from left to right, on the host or the device. The backward scan has said
// which places are live at each boundary, so the walk always takes the first edge to a live place.
// It never turns back and never reads past a match, which makes finding all matches linear. The
// tags on its edges give the capture groups.

#include <cstdint>
#include <type_traits>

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

// The way in which a match leaves a boundary.
struct Way {
  uint32_t edge;   // Its index in the table.
  uint32_t place;  // Or Edge::kAccept.

  WS_HOST_DEVICE bool goes_on() const { return place != Edge::kAccept; }
};

WS_HOST_DEVICE Way ChooseWay(const RegexTables& set, const Unit& unit, const RowText& row,
                             const RowTraces& traces, const WalkState& walk, bool inside,
                             int64_t& steps) {
  const bool may_go_on = !inside && walk.at < row.size;
  const uint32_t* live = LivePlaces(set, unit, traces.StateAt(walk.trace, unit, walk.at));
  for (uint32_t index = walk.edges;; ++index, ++steps) {
    const auto edge = set.Get<Edge>(index, 0);
    // Only if the bytes have changed since the scan.
    if (edge.condition == 0) return {index, Edge::kAccept};
    if (edge.condition != kAlways &&
        !Holds(edge.condition, ContextBetween(row.SideBefore(walk.at), row.SideAfter(walk.at)))) {
      continue;
    }
    if (edge.place == Edge::kAccept ||
        (may_go_on && (live[edge.place / 32] >> (edge.place % 32) & 1) != 0)) {
      return {index, edge.place};
    }
  }
}

// For a walk whose groups are not wanted.
struct IgnoreTags {};

// Calls on_tag(bound, boundary) for each tag on the way, and takes the character that it leads
// over.
template <typename OnTag>
WS_HOST_DEVICE void Follow(const RegexTables& set, const Unit& unit, const RowText& row, Way way,
                           WalkState& walk, OnTag& on_tag, int64_t& steps) {
  if constexpr (!std::is_same_v<OnTag, IgnoreTags>) {
    for (uint32_t list = unit.tags != 0 ? set.words[way.edge + unit.tag_distance] : 0; list != 0;
         ++steps) {
      const auto tag = set.Get<Tag>(unit.tags, list);
      on_tag(tag.bound, walk.at);
      list = tag.next;
    }
  }
  if (!way.goes_on()) return;
  walk.edges = set.words[unit.edge_lists + way.place];
  walk.at += set.binary ? 1 : DecodeUtf8(row.data + walk.at, row.size - walk.at).bytes;
}

// How far RE2's GlobalReplace moves on after an empty match.
WS_HOST_DEVICE int32_t BytesAfterEmptyMatch(const RowText& row, int32_t at, bool binary) {
  if (binary || at == row.size) return 1;
  const Utf8Sequence next = DecodeUtf8(row.data + at, row.size - at);
  return next.rune <= kMaxRune ? next.bytes : 1;
}

// Walks until it has reached `end`, calling on_start(id, boundary) and on_end(boundary) by turns,
// and on_tag in between. Returns its steps.
template <typename OnStart, typename OnEnd, typename OnTag = IgnoreTags>
WS_HOST_DEVICE int64_t WalkUntil(const RegexTables& set, const RowText& row,
                                 const RowTraces& traces, int32_t end, WalkState& walk,
                                 OnStart on_start, OnEnd on_end, OnTag on_tag = {}) {
  int64_t steps = 0;
  int32_t last_end = -1;
  while (walk.at < end) {
    if (walk.trace != WalkState::kBetweenMatches) {
      const Unit& unit = set.units[traces.units[walk.trace]];
      const Way way = ChooseWay(set, unit, row, traces, walk, false, steps);
      Follow(set, unit, row, way, walk, on_tag, steps);
      if (way.goes_on()) continue;
      on_end(last_end = walk.at);
      walk = {.at = walk.at};
    }
    const int32_t start = walk.at = traces.FirstMark({walk.at, end});
    if (start == end) break;
    const bool inside = !set.binary && row.InsideCharacter(start);
    if (const uint32_t id = EnterMatch(set, row, traces, inside, walk); id != kAnyRegex) {
      const Unit& unit = set.units[traces.units[walk.trace]];
      const Way way = ChooseWay(set, unit, row, traces, walk, inside, steps);
      if (way.goes_on() || start != last_end) {
        on_start(id, start);
        Follow(set, unit, row, way, walk, on_tag, steps);
        if (way.goes_on()) continue;
        on_end(start);
      }
    }
    walk = {.at = start + BytesAfterEmptyMatch(row, start, set.binary)};
  }
  return steps;
}

}  // namespace warpstring
