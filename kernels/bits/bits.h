#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

// Bit 0 is the top bit of a row's first byte, and a positive delta goes towards the row's end.

StepPtr MakeShiftBits(int64_t delta);
StepPtr MakeRotateBits(int64_t delta);
// Refuses ranges that no row could hold. A row that is too short fails when it runs.
absl::StatusOr<StepPtr> MakeMoveBits(int64_t start, int64_t count, int64_t delta);

}  // namespace warpstring
