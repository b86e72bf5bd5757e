#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/search/search.h"

namespace warpstring {

inline constexpr MatchKind kLongest = MatchKind::kLeftmostLongest;
inline constexpr MatchKind kFirst = MatchKind::kLeftmostFirst;
inline constexpr MatchKind kOverlapping = MatchKind::kOverlapping;
inline constexpr MatchKind kKinds[] = {kLongest, kFirst, kOverlapping};
inline constexpr Report kReports[] = {Report::kMatches,     Report::kRows,
                                      Report::kRowPatterns, Report::kFirstPattern,
                                      Report::kRowCounts,   Report::kPatternCounts};

// Ordered as REPORT_MATCHES is.
struct Match {
  uint32_t row;
  uint32_t end;
  uint32_t start;
  uint32_t id;

  auto operator<=>(const Match&) const = default;
};

Columns MatchesAsColumns(const std::vector<Match>& matches);

// `occurrences` holds, among any others after it, each pattern's first one in each row.
Columns ReportOf(Report report, const std::vector<Match>& matches,
                 const std::vector<Match>& occurrences);

// The contract, followed word by word: it looks every substring up, and knows no automaton.
class NaiveSearch {
 public:
  NaiveSearch(const std::vector<std::string>& literals, const std::vector<std::string>& rows);
  // For occurrences that were found some other way.
  explicit NaiveSearch(std::vector<Match> occurrences);

  Columns Expected(MatchKind kind, Report report) const;

 private:
  std::vector<Match> MatchesOf(MatchKind kind) const;

  std::vector<Match> occurrences_;
};

}  // namespace warpstring
