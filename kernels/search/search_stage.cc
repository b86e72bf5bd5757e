#include "kernels/search/search_stage.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"

namespace warpstring {
namespace {

Columns AddPatternCounts(const Columns& left, const Columns& right) {
  constexpr uint32_t kEnd = ~uint32_t{0};
  const auto ids = [](const Columns& side) { return Values<uint32_t>(side[kSearchPatternIds]); };
  Columns sum(left.size());
  size_t next[2] = {0, 0};
  const Columns* sides[2] = {&left, &right};
  const auto head = [&](int side) {
    return next[side] < ids(*sides[side]).size() ? ids(*sides[side])[next[side]] : kEnd;
  };
  for (uint32_t id = 0; (id = std::min(head(0), head(1))) != kEnd;) {
    uint64_t count = 0;
    for (const int side : {0, 1}) {
      if (head(side) == id) count += Values<uint64_t>((*sides[side])[kSearchCounts])[next[side]++];
    }
    AppendValue(sum[kSearchPatternIds], id);
    AppendValue(sum[kSearchCounts], count);
  }
  return sum;
}

}  // namespace

int64_t EntryBytes(Report report) {
  switch (report) {
    case Report::kRows:
      return 4;
    case Report::kRowPatterns:
      return 8;
    case Report::kRowCounts:
    case Report::kPatternCounts:
      return 12;
    case Report::kMatches:
    case Report::kFirstPattern:
      break;
  }
  return 16;
}

std::string SearchStage::ReportKey() const {
  return absl::StrCat(static_cast<int>(report_), " ", static_cast<int>(unit_),
                      groups_ ? " groups" : "");
}

absl::Span<const ColumnKind> SearchStage::layout() const {
  static constexpr ColumnKind kLayout[] = {
      ColumnKind::kRowNumbers, ColumnKind::kPlain,   ColumnKind::kPlain, ColumnKind::kPlain,
      ColumnKind::kPlain,      ColumnKind::kOffsets, ColumnKind::kPlain, ColumnKind::kPlain};
  return {kLayout, groups_ ? std::size(kLayout) : size_t{kSearchGroupOffsets}};
}

Columns SearchStage::Merge(absl::Span<Piece> pieces) const {
  if (!sums()) return Stage::Merge(pieces);
  Columns sum = std::move(pieces.front().outcome.columns);
  for (const Piece& piece : pieces.subspan(1)) sum = AddPatternCounts(sum, piece.outcome.columns);
  return sum;
}

int64_t SearchTotal(const Columns& columns) {
  const auto counts = Values<uint64_t>(columns[kSearchCounts]);
  if (counts.empty()) return std::ssize(Values<uint32_t>(columns[kSearchRows]));
  return static_cast<int64_t>(std::accumulate(counts.begin(), counts.end(), uint64_t{0}));
}

}  // namespace warpstring
