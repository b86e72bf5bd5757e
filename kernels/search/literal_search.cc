#include "kernels/search/literal_search.h"

#include "absl/strings/str_cat.h"
#include "kernels/search/host_occurrences.h"
#include "kernels/search/host_report.h"
#include "kernels/search/position_units.h"

namespace warpstring {
namespace {

void UnfoldPositions(const Unfolder& unfolder, Columns& columns) {
  if (!unfolder.needed()) return;
  const auto rows = Values<int32_t>(columns[kSearchRows]);
  for (const SearchColumn column : {kSearchStarts, kSearchEnds}) {
    const auto positions = MutableValues<uint32_t>(columns[column]);
    for (size_t i = 0; i < positions.size(); ++i) unfolder.Unfold(rows[i], positions[i]);
  }
}

}  // namespace

std::string LiteralSearchStage::Key() const {
  return absl::StrCat("literals ", set_->serial(), " ", ReportKey());
}

void LiteralSearchStage::RunCpu(HostRows rows, Piece& piece) const {
  HostOccurrences occurrences(*set_, rows);
  ReportHits(*set_, report(), [&occurrences] { return occurrences.NextHits(); }, piece);
  if (!piece.live()) return;
  UnfoldPositions(occurrences.unfolder(), piece.outcome.columns);
  ConvertPositions(rows, unit(), piece.outcome.columns);
}

StagePtr MakeLiteralSearch(std::shared_ptr<const LiteralSet> set, Report report,
                           PositionUnit unit) {
  return std::make_shared<LiteralSearchStage>(std::move(set), report, unit);
}

}  // namespace warpstring
