#pragma once

// The compiled form of a regex set, as the host and the device both read it. Everything lies in one
// table of words, and a field that names an array holds its index there.
//
// A set is divided into units, each of them one automaton for one or more regexes. A unit reads a
// row backwards, a character at a time. Its state at a boundary is the set of *live* places: those
// that take the next character and from which a match can still be completed.

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/regex/context.h"

namespace warpstring {

// One way to go on. A list of them is in order of preference, and ends with a zero condition.
struct alignas(4) Edge {
  static constexpr uint16_t kAccept = 0xffff;

  uint16_t condition;
  uint16_t place;
};

// An edge may pass the starts and ends of capture groups, which a list of these names. Lists share
// their tails, and 0 is the empty one.
struct alignas(8) Tag {
  uint32_t bound;  // Twice the group's index, and one more for its end.
  uint32_t next;
};

// The index of the empty list of regexes. Others hold their length and then ascending ids.
inline constexpr uint32_t kNoRegexes = 0;

enum class Engine : uint32_t { kDfa, kNfa, kRe2 };

// A warp can scan an NFA whose state has up to this many words for each of its lanes.
inline constexpr uint32_t kMaxWordsInLane = 4;
inline constexpr uint32_t kMaxWarpWords = 32 * kMaxWordsInLane;

struct Unit {
  // In a DFA's transition: some regex starts at the boundary that it leaves.
  static constexpr uint32_t kStarts = uint32_t{1} << 31;
  // Beside a far row's condition: the place has another row, which follows.
  static constexpr uint32_t kMoreRows = uint32_t{1} << 31;

  Engine engine;
  uint32_t regexes;       // A list.
  uint32_t cost;          // The most steps that a byte takes.
  uint32_t live_words;    // In a set of places.
  uint32_t state_words;   // A DFA's state is its row's index. An NFA's is a set, and then a Side.
  uint32_t edge_lists;    // By place.
  uint32_t tags;          // Of Tag, or 0 without groups.
  uint32_t tag_distance;  // From an edge to the word that holds its list of tags.

  uint32_t class_count;
  uint32_t byte_classes;  // 16 bits each, for the bytes that are characters by themselves.
  uint32_t wide_count;
  uint32_t wide_starts;  // Other characters fall into the ranges that start here...
  uint32_t wide_classes;
  uint32_t inner_starts;  // A list: the regexes whose empty match RE2 finds inside a character.
  // The state with no live place, by what follows the boundary. For an NFA, its last word.
  uint32_t idle_states[kSides];

  // A DFA's row has a transition for each class, a list of starting regexes for each Side before
  // the boundary, and then the live places. The rest is for an NFA, where each array holds sets.
  uint32_t takers;           // By class.
  uint32_t shifts;           // Places with an unconditional edge to the next lower one...
  uint32_t loops;            // ...and to themselves.
  uint32_t far_targets;      // Places that some other edge leads to.
  uint32_t far_lists;        // By place: a list of FarSource.
  uint32_t lasts;            // By context: places with an edge to kAccept.
  uint32_t firsts;           // By context.
  uint32_t context_words;    // The distance between two of those, which is 0 without conditions.
  uint32_t empty_condition;  // Where the regex matches the empty text.

  // These three are for an NFA that a warp scans, and otherwise 0.
  uint32_t far_rows;  // By place: far_lists as rows, each of them a condition and a whole set.
  uint32_t watched;   // The far targets, and the places that may start a match within a row.
  uint32_t wakers;    // By class: whether a match can end in it.
  // Only for an NFA. If not 0, every match starts with one of at most this many characters.
  uint32_t span;
  uint32_t anchored;  // Whether matches start only at a row's start.
};

// Places that have an edge to a far target. A list ends with a zero condition.
struct FarSource {
  uint16_t condition;
  uint16_t word;
  uint32_t places;
};

struct RegexEntry {
  uint32_t unit;
  uint32_t first_edges;
  int32_t group_count;
};

// A view of a set's table.
struct RegexTables {
  const uint32_t* words;
  const Unit* units;
  const RegexEntry* regexes;
  bool binary;

  template <typename T>
  WS_HOST_DEVICE T Get(uint32_t array, uint32_t index) const {
    return LoadAligned<T>(words + array, index);
  }

  template <typename Visit>
  WS_HOST_DEVICE void ForEachIn(uint32_t list, Visit visit) const {
    for (uint32_t i = 1; i <= words[list]; ++i) visit(words[list + i]);
  }

  WS_HOST_DEVICE bool Lists(uint32_t list, uint32_t id) const {
    bool found = false;
    ForEachIn(list, [&](uint32_t listed) { found |= listed == id; });
    return found;
  }
};

}  // namespace warpstring
