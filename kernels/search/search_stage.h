#pragma once

#include <cstdint>
#include <string>

#include "kernels/pipeline/stage.h"
#include "kernels/search/search.h"

namespace warpstring {

// The bytes of one entry of a report, over all its columns.
int64_t EntryBytes(Report report);
// With groups, an entry has an offset more, and two positions for each.
inline constexpr int64_t kGroupOffsetBytes = 4;
inline constexpr int64_t kGroupSpanBytes = 8;

// What searches for literals and for regexes share: the columns, and how pieces' results join.
class SearchStage : public Stage {
 public:
  absl::Span<const ColumnKind> layout() const final;
  bool sums() const final { return report_ == Report::kPatternCounts; }
  Columns Merge(absl::Span<Piece> pieces) const final;

 protected:
  SearchStage(Report report, PositionUnit unit, bool groups = false)
      : report_(report), unit_(unit), groups_(groups) {}

  Report report() const { return report_; }
  PositionUnit unit() const { return unit_; }
  bool groups() const { return groups_; }
  // Their part of Key().
  std::string ReportKey() const;

 private:
  Report report_;
  PositionUnit unit_;
  bool groups_;
};

}  // namespace warpstring
