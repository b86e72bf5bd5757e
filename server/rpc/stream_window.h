#pragma once

#include <algorithm>
#include <cstdint>

namespace warpstring {

// Bounds what one stream holds, from reading a message until its reply has left.
//
// A result's size is unknown until it has run, so each message enters with an allowance for it.
// One that needs more waits until it is the oldest, and runs again. Allowances follow the recent
// replies, which makes that rare.
class StreamWindow {
 public:
  static constexpr int kMaxMessages = 256;
  static constexpr int64_t kMaxBytes = int64_t{64} << 20;

  struct Share {
    int64_t request_bytes = 0;
    int64_t allowance = 0;
  };

  // One stream gets a small part of the limits that all clients share.
  StreamWindow(int64_t max_queue_bytes, int64_t max_unsent_bytes)
      : capacity_(
            std::clamp<int64_t>(std::min(max_queue_bytes, max_unsent_bytes) / 16, 1, kMaxBytes)) {}

  // The next message's size is unknown too, so it may pass the capacity.
  bool has_room() const { return messages_ < kMaxMessages && bytes_ < capacity_; }

  Share Enter(int64_t request_bytes) {
    const int64_t wanted = std::max({kMinAllowance, 2 * request_bytes, 2 * recent_reply_bytes_});
    const Share share = {request_bytes, std::min(wanted, capacity_)};
    ++messages_;
    bytes_ += share.request_bytes + share.allowance;
    return share;
  }

  void Grow(Share& share, int64_t bytes) {
    share.request_bytes += bytes;
    bytes_ += bytes;
  }

  void Leave(const Share& share, int64_t reply_bytes) {
    --messages_;
    bytes_ -= share.request_bytes + share.allowance;
    recent_reply_bytes_ = std::max(reply_bytes, recent_reply_bytes_ - recent_reply_bytes_ / 16);
  }

 private:
  static constexpr int64_t kMinAllowance = int64_t{64} << 10;

  const int64_t capacity_;
  int messages_ = 0;
  int64_t bytes_ = 0;
  int64_t recent_reply_bytes_ = 0;  // A peak that fades.
};

}  // namespace warpstring
