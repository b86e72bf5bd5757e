#pragma once

#include <cstdint>
#include <string>

#include "kernels/pipeline/stage.h"
#include "kernels/search/search.h"

namespace warpstring {

// The bytes of one entry of a report, over all its columns.
int64_t EntryBytes(Report report);

// What searches for literals and for regexes share: the columns, and how pieces' results join.
class SearchStage : public Stage {
 public:
  absl::Span<const ColumnKind> layout() const final;
  bool sums() const final { return report_ == Report::kPatternCounts; }
  Columns Merge(absl::Span<Piece> pieces) const final;

 protected:
  SearchStage(Report report, PositionUnit unit) : report_(report), unit_(unit) {}

  Report report() const { return report_; }
  PositionUnit unit() const { return unit_; }
  // Their part of Key().
  std::string ReportKey() const;

 private:
  Report report_;
  PositionUnit unit_;
};

}  // namespace warpstring
