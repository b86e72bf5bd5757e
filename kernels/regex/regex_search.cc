#include "kernels/regex/regex_search.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/regex/row_search.h"
#include "kernels/search/entries.h"
#include "kernels/search/position_units.h"

namespace warpstring {
namespace {

constexpr size_t kMatchesAtATime = 1024;

// A heavy set gets smaller pieces, so that none holds a lane for long even if no row is filtered.
int64_t ExpansionOf(const RegexSet& set) {
  const int64_t group_steps = set.most_groups > 0 ? set.most_walk_steps : 0;
  return 1 + std::min<int64_t>(std::max<int64_t>(set.steps_per_byte, group_steps) / 512, 63);
}

// Every report but kPatternCounts, for the row at which the search stands.
void ReportRow(RowSearch& search, Report report, bool groups, Entries& entries) {
  const int32_t row = search.row();
  const auto add_match = [&](uint32_t id, int32_t start, int32_t end) {
    if (!(groups ? entries.AdmitWithGroups(std::ssize(search.groups())) : entries.Admit(1)))
      return false;
    entries.AddMatch(row, id, start, end - start);
    if (groups) entries.AddGroups(search.groups());
    return report == Report::kMatches;
  };
  if (report == Report::kMatches) {
    search.FindMatches(kAnyRegex, add_match);
  } else if (report == Report::kRows) {
    if (search.AnyOccurs() && entries.Admit(1)) entries.Add(kSearchRows, row);
  } else if (report == Report::kRowCounts) {
    uint64_t count = 0;
    search.FindMatches(kAnyRegex, [&](uint32_t, int32_t, int32_t) { return ++count > 0; });
    if (count == 0 || !entries.Admit(1)) return;
    entries.Add(kSearchRows, row);
    entries.AddCount(count);
  } else if (const std::vector<uint32_t>& ids = search.OccurringRegexes(); ids.empty()) {
    return;
  } else if (report == Report::kFirstPattern) {
    search.FindMatches(ids.front(), add_match);
  } else if (entries.Admit(std::ssize(ids))) {
    for (const uint32_t id : ids) {
      entries.Add(kSearchRows, row);
      entries.Add(kSearchPatternIds, id);
    }
  }
}

void ReportPatternCounts(RowSearch& search, int32_t regexes, Entries& entries) {
  std::vector<uint64_t> counts(regexes);
  while (search.Next()) {
    search.FindMatches(kAnyRegex, [&](uint32_t id, int32_t, int32_t) { return ++counts[id] > 0; });
  }
  if (!search.status().ok() || !entries.AdmitSummand(regexes - std::ranges::count(counts, 0)))
    return;
  for (int32_t id = 0; id < regexes; ++id) {
    if (counts[id] == 0) continue;
    entries.Add(kSearchPatternIds, id);
    entries.AddCount(counts[id]);
  }
}

}  // namespace

std::string RegexSearchStage::Key() const {
  return absl::StrCat("regexes ", set_->serial, " ", ReportKey());
}

int64_t RegexSearchStage::expansion() const { return ExpansionOf(*set_); }

void RegexSearchStage::RunCpu(HostRows rows, Piece& piece) const {
  RowSearch search(*set_, rows, piece, groups() ? set_->most_groups : 0);
  Entries entries(piece, report());
  if (groups()) entries.Add(kSearchGroupOffsets, 0);
  if (report() == Report::kPatternCounts) {
    ReportPatternCounts(search, set_->regex_count(), entries);
  } else {
    while (piece.live() && search.Next()) ReportRow(search, report(), groups(), entries);
  }
  piece.outcome.status.Update(search.status());
  if (entries.Settle()) ConvertPositions(rows, unit(), piece.outcome.columns);
}

std::string RegexMatcher::Key() const { return absl::StrCat("regexes ", set_->serial); }

int64_t RegexMatcher::expansion() const { return ExpansionOf(*set_); }

absl::Status RegexMatcher::FindCpu(const HostRows& rows, const Piece& piece, int32_t groups,
                                   MatchSink sink) const {
  RowSearch search(*set_, rows, piece, groups);
  std::vector<HostMatch> matches;
  std::vector<GroupSpan> spans;
  bool wanted = true;
  while (wanted && search.Next()) {
    search.FindMatches(kAnyRegex, [&](uint32_t id, int32_t start, int32_t end) {
      matches.push_back({search.row(), id, start, end});
      spans.insert(spans.end(), search.groups().begin(), search.groups().end());
      spans.resize(matches.size() * groups);
      if (matches.size() + spans.size() < kMatchesAtATime) return true;
      wanted = sink(matches, spans);
      matches.clear();
      spans.clear();
      return wanted;
    });
  }
  if (wanted && !matches.empty()) sink(matches, spans);
  return search.status();
}

StagePtr MakeRegexSearch(std::shared_ptr<const RegexSet> set, Report report, PositionUnit unit,
                         bool groups) {
  return std::make_shared<RegexSearchStage>(std::move(set), report, unit, groups);
}

MatcherPtr MakeRegexMatcher(std::shared_ptr<const RegexSet> set) {
  return std::make_shared<RegexMatcher>(std::move(set));
}

}  // namespace warpstring
