#include "kernels/core/reply_quota.h"

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {

absl::Status ReplyQuota::Take(int64_t bytes) {
  if (!own_.TryTake(bytes)) {
    return LimitExceeded(absl::StrCat("the result is larger than the limit of ", own_.capacity(),
                                      " bytes (--max-response-bytes); send fewer rows at a time"),
                         {.reason = "RESPONSE_TOO_LARGE"});
  }
  if (!all_replies_.TryTake(bytes)) {
    own_.Give(bytes);
    return MakeError(absl::StatusCode::kUnavailable,
                     absl::StrCat("unsent replies fill the limit of ", all_replies_.capacity(),
                                  " bytes (--max-unsent-bytes); retry later"),
                     {.reason = "REPLIES_FULL"});
  }
  return absl::OkStatus();
}

void ReplyQuota::Give(int64_t bytes) {
  own_.Give(bytes);
  all_replies_.Give(bytes);
}

}  // namespace warpstring
