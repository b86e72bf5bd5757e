#include "kernels/core/step_quota.h"

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {

absl::Status GrowsTooLarge(int64_t max_bytes, int64_t step, int64_t needed) {
  return LimitExceeded(
      absl::StrCat("the steps could grow the rows past ", max_bytes,
                   " bytes, the limit for this many steps (--max-response-bytes); send fewer rows "
                   "at a time"),
      {.reason = "INTERMEDIATE_TOO_LARGE", .field = "steps", .index = step, .needed = needed});
}

absl::Status StepQuota::Take(int step, int64_t bytes) {
  int64_t used = used_[step].load();
  do {
    if (bytes > capacity_ - used) return GrowsTooLarge(max_bytes_, step, used + bytes);
  } while (!used_[step].compare_exchange_weak(used, used + bytes));
  return absl::OkStatus();
}

}  // namespace warpstring
