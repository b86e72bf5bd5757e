#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace warpstring {

// The most steps in one request.
inline constexpr int kMaxSteps = 64;

absl::Status GrowsTooLarge(int64_t max_bytes, int64_t step, int64_t needed);

// The room for one request's rows after each of its steps, shared by its pieces. It sums over all
// pieces, even those that have ended, so whether a request fits does not depend on how it was cut.
// Thread-safe.
class StepQuota {
 public:
  // Rows that are no larger than the input always fit.
  StepQuota(int64_t max_bytes, int64_t input_bytes)
      : max_bytes_(max_bytes), capacity_(std::max(max_bytes, input_bytes)) {}

  absl::Status Take(int step, int64_t bytes);
  void Give(int step, int64_t bytes) { used_[step] -= bytes; }

 private:
  const int64_t max_bytes_;
  const int64_t capacity_;
  std::array<std::atomic<int64_t>, kMaxSteps> used_ = {};
};

}  // namespace warpstring
