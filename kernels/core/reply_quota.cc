#include "kernels/core/reply_quota.h"

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {

absl::Status ReplyQuota::Take(int64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  if (!own_.TryTake(bytes)) return TooLarge();
  absl::Status status = TakeFromAll(bytes);
  if (status.ok()) return status;
  // Only a result in the client's memory may be larger than all replies, and waiting will not help.
  if (own_.used() - sent_ > all_replies_.capacity()) {
    status = LimitExceeded(
        absl::StrCat("the result's pieces are larger than the limit of ", all_replies_.capacity(),
                     " bytes (--max-unsent-bytes); send fewer rows at a time"),
        {.reason = "RESPONSE_TOO_LARGE", .field = "shared_output"});
  }
  own_.Give(bytes);
  return status;
}

void ReplyQuota::Give(int64_t bytes) {
  own_.Give(bytes);
  all_replies_.Give(bytes);
}

void ReplyQuota::MarkSent(int64_t bytes) {
  sent_ += bytes;
  all_replies_.Give(bytes);
}

absl::StatusOr<Reservation> ReplyQuota::Hold(int64_t bytes) {
  if (bytes > own_.capacity()) return TooLarge();
  WS_RETURN_IF_ERROR(TakeFromAll(bytes));
  return Reservation(all_replies_, bytes);
}

absl::Status ReplyQuota::TooLarge() const {
  return LimitExceeded(absl::StrCat("the result is larger than the limit of ", own_.capacity(),
                                    " bytes (--max-response-bytes); send fewer rows at a time"),
                       {.reason = "RESPONSE_TOO_LARGE"});
}

absl::Status ReplyQuota::TakeFromAll(int64_t bytes) {
  if (all_replies_.TryTake(bytes)) return absl::OkStatus();
  return MakeError(absl::StatusCode::kUnavailable,
                   absl::StrCat("unsent replies fill the limit of ", all_replies_.capacity(),
                                " bytes (--max-unsent-bytes); retry later"),
                   {.reason = "REPLIES_FULL"});
}

}  // namespace warpstring
