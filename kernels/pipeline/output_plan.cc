#include "kernels/pipeline/output_plan.h"

namespace warpstring {

OutputPlan::OutputPlan(DeviceBatch& batch, const std::vector<int64_t>& starts, int64_t item_bytes)
    : batch_(batch), kept_starts_({0}) {
  std::vector<int64_t> skipped;
  for (size_t p = 0; p < batch.pieces().size(); ++p) {
    const int64_t items = starts[p + 1] - starts[p];
    const bool kept = batch.pieces()[p]->Charge(items * item_bytes);
    skipped.push_back(kept ? starts[p] - kept_starts_.back() : OutputMap::kDropped);
    kept_starts_.push_back(kept_starts_.back() + (kept ? items : 0));
  }
  map_ = {batch.piece_finder(), batch.workspace().Upload(skipped)};
}

}  // namespace warpstring
