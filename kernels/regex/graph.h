#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/regex/syntax.h"
#include "kernels/regex/unit.h"

namespace warpstring {

// A regex as Glushkov's automaton: a place for each character that it names, with counted repeats
// written out, and edges between places in order of preference. Places are numbered from the
// regex's end, so the commonest edge leads to the place one lower.
struct RegexGraph {
  static constexpr int64_t kMaxPlaces = 16384;

  struct Place {
    uint32_t runes;  // An index into `classes`.
    std::vector<Edge> edges;
    std::vector<uint32_t> tag_lists;  // By edge.
  };

  std::vector<RuneSet> classes;
  std::vector<Place> places;
  std::vector<Edge> first_edges;
  std::vector<uint32_t> first_tag_lists;
  std::vector<Tag> tags = {Tag()};
  // Why only RE2 can run the regex, or empty. With one, the rest is empty.
  std::string_view obstacle;
};

inline constexpr std::string_view kTooLargeForGpu = "it is too large";

// Takes its effort from `budget`, and finds the regex too large if that runs out.
RegexGraph BuildGraph(RegexSyntax syntax, int64_t& budget);

// Whether matches start only at a row's start.
bool IsAnchored(const RegexGraph& graph);

// A match can be cut short at the first place that may always end one. This is the most characters
// that it then has, or 0 if a loop comes first.
uint32_t LongestShortMatch(const RegexGraph& graph);

}  // namespace warpstring
