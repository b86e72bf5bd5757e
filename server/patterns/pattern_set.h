#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/search/search.h"

namespace warpstring {

class RegexSet;

// Everything that defines a set of patterns, with the defaults resolved.
struct PatternSpec {
  std::vector<std::string> literals;
  bool binary_literals = false;      // Whether they came as bytes rather than text.
  std::vector<std::string> regexes;  // In place of literals.
  std::vector<std::string> labels;   // None, or one for each pattern.
  MatchKind match_kind = MatchKind::kLeftmostLongest;
  bool ignore_case = false;
  bool whole_word = false;
  bool binary = false;  // Only with regexes.
};

struct PatternSetId {
  std::string id;
};

struct PatternSetName {
  std::string name;
};

// The ways in which a request gives its patterns.
using PatternSource = std::variant<PatternSpec, PatternSetId, PatternSetName>;

// A compiled set. Immutable.
struct PatternSet {
  std::string id;
  // One of these two is set.
  std::shared_ptr<const LiteralSet> literals;
  std::shared_ptr<const RegexSet> regexes;
  std::vector<std::string> labels;
  MatchKind match_kind = MatchKind::kLeftmostLongest;
  bool ignore_case = false;
  bool whole_word = false;
  int32_t pattern_count = 0;
  int64_t memory_bytes = 0;
};

using PatternSetPtr = std::shared_ptr<const PatternSet>;

// The set's public name: a SHA-256, in lower-case hex, of these records in this order.
//
//   "literals", "binary_literals" or "regexes"   the patterns
//   "labels"                                     the labels
//   "match_kind"                                 "leftmost_longest", "leftmost_first",
//   "overlapping" "ignore_case", "whole_word", "binary"        "true", for each that is set
//
// A record is its name, the number of its values, and the values. A number is 8 little-endian
// bytes, and a string is its length and then its bytes. A record with no values is left out. So a
// new option adds a record only where it is switched on, and no existing id changes.
std::string SetId(const PatternSpec& spec);

// A rough measure of how long compiling takes, in bytes of plain literals.
int64_t CompileCost(const PatternSpec& spec);

// Takes up to seconds. `id` is SetId(spec).
absl::StatusOr<PatternSetPtr> CompilePatterns(std::string id, PatternSpec spec);

}  // namespace warpstring
