#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/search/matcher.h"
#include "kernels/search/search.h"

namespace warpstring {

inline constexpr int64_t kMaxRegexes = 10'000;
inline constexpr int64_t kMaxRegexBytes = 64 << 10;
inline constexpr int64_t kMaxRegexSetBytes = 8 << 20;

struct RegexOptions {
  bool ignore_case = false;
  bool whole_word = false;
  bool binary = false;
};

class RegexSet;

// Refuses a set past the limits above, with the field "patterns" and the regex's index. Cheap.
absl::Status CheckRegexes(absl::Span<const std::string_view> regexes);

// Checks and compiles regexes. An error has the field "patterns" and, unless the set as a whole is
// too large, the regex's index. It takes up to seconds, so call it off the serving threads. Only
// searches that use the same object share launches.
absl::StatusOr<std::shared_ptr<const RegexSet>> CompileRegexes(
    absl::Span<const std::string_view> regexes, const RegexOptions& options);

// The most host memory that the set holds. A device that has used it holds at most as much again.
int64_t MemoryBytes(const RegexSet& set);

// A regex that only RE2 can run.
struct CpuPattern {
  uint32_t id;
  std::string_view reason;  // A sentence for people, with static lifetime.
};

// In order of id.
const std::vector<CpuPattern>& CpuPatterns(const RegexSet& set);

// One for each of the regex's capture groups, from group 1 on. An unnamed group's is empty.
const std::vector<std::string>& GroupNames(const RegexSet& set, uint32_t id);

// Its columns are those of SearchColumn. `groups` is only for the two reports with positions.
StagePtr MakeRegexSearch(std::shared_ptr<const RegexSet> set, Report report,
                         PositionUnit unit = PositionUnit::kBytes, bool groups = false);

MatcherPtr MakeRegexMatcher(std::shared_ptr<const RegexSet> set);

}  // namespace warpstring
