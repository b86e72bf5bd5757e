#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

inline constexpr int64_t kMaxLiterals = 1'000'000;
// A GPU thread reads this far beyond its chunk, so the limit bounds a launch's duration.
inline constexpr int64_t kMaxLiteralBytes = 4096;
// A byte compiles into 8, so the largest set fits the server's default cache of 1 GiB.
inline constexpr int64_t kMaxLiteralSetBytes = int64_t{96} << 20;

enum class MatchKind : uint8_t { kLeftmostLongest, kLeftmostFirst, kOverlapping };

enum class Report : uint8_t {
  kMatches,
  kRows,
  kRowPatterns,
  kFirstPattern,
  kRowCounts,
  kPatternCounts
};

enum class PositionUnit : uint8_t { kBytes, kCharacters, kUtf16 };

struct LiteralOptions {
  MatchKind kind = MatchKind::kLeftmostLongest;
  // Unicode simple folding, as the linked RE2 has it. The literals must then be UTF-8.
  bool ignore_case = false;
  // Only occurrences with no word character directly before or after take part.
  bool whole_word = false;
  // The literals came as bytes, so ignore_case folds only A to Z.
  bool binary = false;
};

class LiteralSet;
class Matcher;

// Refuses an empty literal or a set past the limits above, with the field "patterns" and the
// literal's index. Cheap.
absl::Status CheckLiterals(absl::Span<const std::string_view> literals);

// Checks and compiles literals. It takes up to seconds for the largest sets, so call it off the
// serving threads. Only searches that use the same object share launches.
absl::StatusOr<std::shared_ptr<const LiteralSet>> CompileLiterals(
    absl::Span<const std::string_view> literals, MatchKind kind);
absl::StatusOr<std::shared_ptr<const LiteralSet>> CompileLiterals(
    absl::Span<const std::string_view> literals, const LiteralOptions& options);

// The host memory that the set holds. A device that has used it holds as much again.
int64_t MemoryBytes(const LiteralSet& set);

// Every report has the first five. Those that it does not fill are empty.
enum SearchColumn : uint8_t {
  kSearchRows,        // uint32_t
  kSearchPatternIds,  // uint32_t
  kSearchStarts,      // uint32_t
  kSearchEnds,        // uint32_t
  kSearchCounts,      // uint64_t
  // Only a search with groups has these.
  kSearchGroupOffsets,  // uint32_t, from 0: one more than there are entries
  kSearchGroupStarts,   // int32_t
  kSearchGroupEnds,     // int32_t
};

StagePtr MakeLiteralSearch(std::shared_ptr<const LiteralSet> set, Report report,
                           PositionUnit unit = PositionUnit::kBytes);

// The set's match kind is one of the leftmost two.
std::shared_ptr<const Matcher> MakeLiteralMatcher(std::shared_ptr<const LiteralSet> set);

// The `total` of a search's result.
int64_t SearchTotal(const Columns& columns);

}  // namespace warpstring
