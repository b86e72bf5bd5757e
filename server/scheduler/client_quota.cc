#include "server/scheduler/client_quota.h"

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {

absl::Status ClientQuota::CheckUnsentShare(const Account& client, const Budget& all_replies,
                                           int64_t own_bytes) {
  if (WithinShare(client.unsent.held() - own_bytes, all_replies.capacity() - all_replies.used())) {
    return absl::OkStatus();
  }
  return MakeError(
      absl::StatusCode::kUnavailable,
      absl::StrCat("this client's unsent replies fill its share of ", all_replies.capacity(),
                   " bytes (--max-unsent-bytes); read them, and retry"),
      {.reason = "REPLIES_FULL"});
}

}  // namespace warpstring
