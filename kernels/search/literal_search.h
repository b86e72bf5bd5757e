#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "kernels/pipeline/stage.h"
#include "kernels/search/literal_set.h"
#include "kernels/search/search.h"

namespace warpstring {

// The bytes of one entry of a report, over all its columns.
int64_t EntryBytes(Report report);

// Both back ends work in two steps: a scan finds the hits, which are the bytes at which some
// literal hit, in order; a report turns them into entries.
class LiteralSearchStage final : public Stage {
 public:
  LiteralSearchStage(std::shared_ptr<const LiteralSet> set, Report report, PositionUnit unit)
      : set_(std::move(set)), report_(report), unit_(unit) {}

  std::string Key() const override;
  absl::Span<const ColumnKind> layout() const override;
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;
  bool RunCudaOnInput(absl::Span<Piece* const> pieces, Workspace& workspace) const override;
  bool sums() const override { return report_ == Report::kPatternCounts; }
  Columns Merge(absl::Span<Piece> pieces) const override;

 private:
  std::shared_ptr<const LiteralSet> set_;
  Report report_;
  PositionUnit unit_;
};

}  // namespace warpstring
