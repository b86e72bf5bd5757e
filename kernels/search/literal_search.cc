#include "kernels/search/literal_search.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "kernels/search/host_occurrences.h"
#include "kernels/search/host_report.h"
#include "kernels/search/position_units.h"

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

void UnfoldPositions(const Unfolder& unfolder, Columns& columns) {
  if (!unfolder.needed()) return;
  const auto rows = Values<int32_t>(columns[kSearchRows]);
  for (const SearchColumn column : {kSearchStarts, kSearchEnds}) {
    const auto positions = MutableValues<uint32_t>(columns[column]);
    for (size_t i = 0; i < positions.size(); ++i) unfolder.Unfold(rows[i], positions[i]);
  }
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

std::string LiteralSearchStage::Key() const {
  return absl::StrCat("literals ", set_->serial(), " ", static_cast<int>(report_), " ",
                      static_cast<int>(unit_));
}

absl::Span<const ColumnKind> LiteralSearchStage::layout() const {
  static constexpr ColumnKind kLayout[] = {ColumnKind::kRowNumbers, ColumnKind::kPlain,
                                           ColumnKind::kPlain, ColumnKind::kPlain,
                                           ColumnKind::kPlain};
  return kLayout;
}

void LiteralSearchStage::RunCpu(HostRows rows, Piece& piece) const {
  HostOccurrences occurrences(*set_, rows);
  ReportHits(*set_, report_, [&occurrences] { return occurrences.NextHits(); }, piece);
  if (!piece.live()) return;
  UnfoldPositions(occurrences.unfolder(), piece.outcome.columns);
  ConvertPositions(rows, unit_, piece.outcome.columns);
}

Columns LiteralSearchStage::Merge(absl::Span<Piece> pieces) const {
  if (!sums()) return Stage::Merge(pieces);
  Columns sum = std::move(pieces.front().outcome.columns);
  for (const Piece& piece : pieces.subspan(1)) sum = AddPatternCounts(sum, piece.outcome.columns);
  return sum;
}

StagePtr MakeLiteralSearch(std::shared_ptr<const LiteralSet> set, Report report,
                           PositionUnit unit) {
  return std::make_shared<LiteralSearchStage>(std::move(set), report, unit);
}

int64_t SearchTotal(const Columns& columns) {
  const auto counts = Values<uint64_t>(columns[kSearchCounts]);
  if (counts.empty()) return std::ssize(Values<uint32_t>(columns[kSearchRows]));
  return static_cast<int64_t>(std::accumulate(counts.begin(), counts.end(), uint64_t{0}));
}

}  // namespace warpstring
