#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "kernels/regex/regex_set.h"
#include "tests/kernels/harness.h"

namespace warpstring {

// As the server compiles; with an NFA for each regex; with a DFA for each; and with a GPU's warp
// for each NFA.
inline constexpr RegexTuning kEveryTuning[] = {
    {}, {.dfa_effort = 0}, {.regexes_per_dfa = 1}, {.dfa_effort = 0, .min_warp_words = 1}};

inline absl::StatusOr<std::shared_ptr<const RegexSet>> CompileSet(const TestRows& regexes,
                                                                  const RegexOptions& options = {},
                                                                  const RegexTuning& tuning = {}) {
  return RegexSet::Compile(std::vector<std::string_view>(regexes.begin(), regexes.end()), options,
                           tuning);
}

inline OperationPtr SearchFor(const std::shared_ptr<const RegexSet>& set,
                              Report report = Report::kMatches) {
  return MakePipeline({}, MakeRegexSearch(set, report));
}

inline constexpr Report kReportsWithGroups[] = {Report::kMatches, Report::kFirstPattern};

inline OperationPtr SearchForGroups(const std::shared_ptr<const RegexSet>& set,
                                    Report report = Report::kMatches,
                                    PositionUnit unit = PositionUnit::kBytes) {
  return MakePipeline({}, MakeRegexSearch(set, report, unit, /*groups=*/true));
}

}  // namespace warpstring
