#include "kernels/core/step_work.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

// In bytes times steps: seconds of a core for most steps, and half a minute for a dense replace.
constexpr int64_t kUsualStepWork = int64_t{1} << 30;
// This many steps may always use the other limits in full.
constexpr int kUnlimitedSteps = 4;
// Growth by no more than this leaves the work in proportion to the request.
constexpr int64_t kOrdinaryGrowth = 4;

}  // namespace

StepWork::StepWork(const Operation& operation, int64_t most_bytes)
    : max_work_(std::max(kUsualStepWork, kUnlimitedSteps * most_bytes)) {
  const auto* stepped = dynamic_cast<const SteppedOperation*>(&operation);
  steps_ = stepped != nullptr ? std::max(stepped->step_count(), 1) : 1;
}

absl::Status StepWork::CheckRows(const Input& input) const {
  if (steps_ <= kUnlimitedSteps) return absl::OkStatus();
  const int64_t max_row_bytes = max_work_ / steps_;
  const absl::Status status = input.CheckRowBytes(max_row_bytes);
  if (status.ok()) return absl::OkStatus();
  return LimitExceeded(
      absl::StrCat("the row is longer than the limit of ", max_row_bytes, " bytes for ", steps_,
                   " steps; send shorter rows, or fewer steps"),
      {.reason = "TOO_MUCH_WORK", .field = "input", .row = ContextOf(status).row});
}

int64_t StepWork::MaxGrownBytes(const Input& input) const {
  return std::max(max_work_ / steps_, kOrdinaryGrowth * input.bytes());
}

}  // namespace warpstring
