#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "kernels/search/literal_set.h"
#include "kernels/search/search_stage.h"

namespace warpstring {

// Both back ends work in two steps: a scan finds the hits, which are the bytes at which some
// literal hit, in order; a report turns them into entries.
class LiteralSearchStage final : public SearchStage {
 public:
  LiteralSearchStage(std::shared_ptr<const LiteralSet> set, Report report, PositionUnit unit)
      : SearchStage(report, unit), set_(std::move(set)) {}

  std::string Key() const override;
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;
  bool RunCudaOnInput(absl::Span<Piece* const> pieces, Workspace& workspace) const override;

 private:
  std::shared_ptr<const LiteralSet> set_;
};

}  // namespace warpstring
