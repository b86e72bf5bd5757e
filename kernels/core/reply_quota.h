#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/core/budget.h"

namespace warpstring {

// The room for one request's result, shared by its pieces, which ask before they allocate. What it
// grants also counts against the server's budget for all unsent replies, until it is destroyed.
// Thread-safe.
class ReplyQuota {
 public:
  ReplyQuota(int64_t max_bytes, Budget& all_replies) : own_(max_bytes), all_replies_(all_replies) {}
  ReplyQuota(const ReplyQuota&) = delete;
  ReplyQuota& operator=(const ReplyQuota&) = delete;
  ~ReplyQuota() { all_replies_.Give(own_.used()); }

  // RESOURCE_EXHAUSTED if this reply would be too large, UNAVAILABLE if all replies would.
  absl::Status Take(int64_t bytes);
  void Give(int64_t bytes);

 private:
  Budget own_;
  Budget& all_replies_;
};

}  // namespace warpstring
