#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/statusor.h"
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
  ~ReplyQuota() { all_replies_.Give(own_.used() - sent_); }

  // RESOURCE_EXHAUSTED if this reply would be too large, UNAVAILABLE if all replies would.
  absl::Status Take(int64_t bytes);
  void Give(int64_t bytes);

  // For bytes that were taken and now lie in the client's memory: they count for this reply alone.
  void MarkSent(int64_t bytes);

  // Room for a partial result, which is no larger than the reply but overlaps others. It fails as
  // Take would on an empty reply, and counts only against all replies.
  absl::StatusOr<Reservation> Hold(int64_t bytes);

  int64_t capacity() const { return own_.capacity(); }
  Budget& all_replies() const { return all_replies_; }

 private:
  absl::Status TooLarge() const;
  absl::Status TakeFromAll(int64_t bytes);

  Budget own_;
  std::atomic<int64_t> sent_ = 0;
  Budget& all_replies_;
};

}  // namespace warpstring
