#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "kernels/core/reply_quota.h"
#include "server/scheduler/account.h"

namespace warpstring {

// A reply's quota that also counts the result, piece by piece, in its client's share of the unsent
// replies. Every answer of the scheduler has one. Thread-safe.
class ClientQuota final : public ReplyQuota {
 public:
  ClientQuota(int64_t max_bytes, Budget& all_replies, Account* client)
      : ReplyQuota(max_bytes, all_replies), client_(client) {}
  ClientQuota(const ClientQuota&) = delete;
  ClientQuota& operator=(const ClientQuota&) = delete;
  ~ClientQuota() {
    if (client_ != nullptr) client_->unsent.Remove(counted_);
  }

  Account* client() const { return client_; }

  // For bytes that have been taken.
  void Count(int64_t bytes) {
    counted_ += bytes;
    client_->unsent.Add(bytes);
  }

  // Judges the client by its other replies, so that one result may be as large as the limit.
  absl::Status CheckShare() const { return CheckUnsentShare(*client_, all_replies(), counted_); }

  // For the finished reply: counts what its pieces did not, and checks the share.
  absl::Status CountWhole(int64_t reply_bytes) {
    if (reply_bytes > counted_) Count(reply_bytes - counted_);
    return CheckShare();
  }

  static absl::Status CheckUnsentShare(const Account& client, const Budget& all_replies,
                                       int64_t own_bytes);

 private:
  Account* const client_;
  std::atomic<int64_t> counted_ = 0;
};

}  // namespace warpstring
