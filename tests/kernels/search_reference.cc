#include "tests/kernels/search_reference.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_map>

namespace warpstring {

Columns MatchesAsColumns(const std::vector<Match>& matches) {
  Columns columns(5);
  for (const Match& match : matches) {
    AppendValue(columns[kSearchRows], match.row);
    AppendValue(columns[kSearchPatternIds], match.id);
    AppendValue(columns[kSearchStarts], match.start);
    AppendValue(columns[kSearchEnds], match.end);
  }
  return columns;
}

NaiveSearch::NaiveSearch(const std::vector<std::string>& literals,
                         const std::vector<std::string>& rows) {
  std::unordered_map<std::string_view, std::vector<uint32_t>> ids;
  std::set<uint32_t> lengths;
  for (uint32_t id = 0; id < literals.size(); ++id) {
    ids[literals[id]].push_back(id);
    lengths.insert(literals[id].size());
  }
  for (uint32_t row = 0; row < rows.size(); ++row) {
    const std::string_view text = rows[row];
    for (const uint32_t length : lengths) {
      for (uint32_t start = 0; start + length <= text.size(); ++start) {
        const auto found = ids.find(text.substr(start, length));
        if (found == ids.end()) continue;
        for (const uint32_t id : found->second)
          occurrences_.push_back({row, start + length, start, id});
      }
    }
  }
  std::ranges::sort(occurrences_);
}

NaiveSearch::NaiveSearch(std::vector<Match> occurrences) : occurrences_(std::move(occurrences)) {
  std::ranges::sort(occurrences_);
}

std::vector<Match> NaiveSearch::MatchesOf(MatchKind kind) const {
  if (kind == MatchKind::kOverlapping) return occurrences_;
  std::vector<Match> candidates = occurrences_;
  std::ranges::sort(candidates, {}, [kind](const Match& match) {
    return std::tuple(match.row, match.start, kind == MatchKind::kLeftmostLongest ? ~match.end : 0,
                      match.id);
  });
  std::vector<Match> matches;
  for (const Match& match : candidates) {
    if (matches.empty() || matches.back().row != match.row || matches.back().end <= match.start) {
      matches.push_back(match);
    }
  }
  return matches;
}

Columns NaiveSearch::Expected(MatchKind kind, Report report) const {
  const bool by_occurrence = report == Report::kFirstPattern || report == Report::kRowPatterns;
  return ReportOf(report, by_occurrence ? std::vector<Match>() : MatchesOf(kind), occurrences_);
}

Columns ReportOf(Report report, const std::vector<Match>& matches,
                 const std::vector<Match>& occurrences) {
  if (report == Report::kMatches) return MatchesAsColumns(matches);
  Columns columns(5);
  if (report == Report::kFirstPattern || report == Report::kRowPatterns) {
    std::map<std::pair<uint32_t, uint32_t>, Match> firsts;
    for (const Match& match : occurrences) firsts.insert({{match.row, match.id}, match});
    std::vector<Match> kept;
    for (const auto& [key, match] : firsts) {
      if (report == Report::kRowPatterns || kept.empty() || kept.back().row != match.row) {
        kept.push_back(match);
      }
    }
    columns = MatchesAsColumns(kept);
    if (report == Report::kRowPatterns) columns[kSearchStarts] = columns[kSearchEnds] = "";
    return columns;
  }
  const bool by_pattern = report == Report::kPatternCounts;
  std::map<uint32_t, uint64_t> counts;
  for (const Match& match : matches) ++counts[by_pattern ? match.id : match.row];
  for (const auto& [key, count] : counts) {
    AppendValue(columns[by_pattern ? kSearchPatternIds : kSearchRows], key);
    if (report != Report::kRows) AppendValue(columns[kSearchCounts], count);
  }
  return columns;
}

}  // namespace warpstring
