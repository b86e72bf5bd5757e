#include "kernels/search/literal_search.h"

#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"

namespace warpstring {
namespace {

Columns AddPatternCounts(absl::Span<Piece> pieces, int32_t pattern_count) {
  if (pieces.size() == 1) return std::move(pieces.front().outcome.columns);
  std::vector<uint64_t> sums(pattern_count);
  for (const Piece& piece : pieces) {
    const auto ids = Values<uint32_t>(piece.outcome.columns[kSearchPatternIds]);
    const auto counts = Values<uint64_t>(piece.outcome.columns[kSearchCounts]);
    for (size_t i = 0; i < ids.size(); ++i) sums[ids[i]] += counts[i];
  }
  Columns columns(pieces.front().outcome.columns.size());
  for (uint32_t id = 0; id < sums.size(); ++id) {
    if (sums[id] == 0) continue;
    AppendValue(columns[kSearchPatternIds], id);
    AppendValue(columns[kSearchCounts], sums[id]);
  }
  return columns;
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
  return absl::StrCat("literals ", set_->serial(), " ", static_cast<int>(report_));
}

absl::Span<const ColumnKind> LiteralSearchStage::layout() const {
  static constexpr ColumnKind kLayout[] = {ColumnKind::kRowNumbers, ColumnKind::kPlain,
                                           ColumnKind::kPlain, ColumnKind::kPlain,
                                           ColumnKind::kPlain};
  return kLayout;
}

absl::StatusOr<Columns> LiteralSearchStage::Merge(absl::Span<Piece> pieces) const {
  if (report_ != Report::kPatternCounts) return Stage::Merge(pieces);
  Columns columns = AddPatternCounts(pieces, set_->pattern_count());
  const int64_t entries = std::ssize(Values<uint64_t>(columns[kSearchCounts]));
  if (!pieces.front().Charge(entries * EntryBytes(report_))) return pieces.front().outcome.status;
  return columns;
}

StagePtr MakeLiteralSearch(std::shared_ptr<const LiteralSet> set, Report report) {
  return std::make_shared<LiteralSearchStage>(std::move(set), report);
}

int64_t SearchTotal(const Columns& columns) {
  const auto counts = Values<uint64_t>(columns[kSearchCounts]);
  if (counts.empty()) return std::ssize(Values<uint32_t>(columns[kSearchRows]));
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

}  // namespace warpstring
