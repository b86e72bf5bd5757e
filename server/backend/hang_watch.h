#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/time/time.h"

namespace warpstring {

// Tells a stream that hangs from one that is slow, over the polls of one wait. Only time without
// progress counts, so neither long work nor a small share of a GPU adds up to a hang.
class HangWatch {
 public:
  explicit HangWatch(absl::Duration limit) : limit_(limit) {}

  // `waited` is the time since the wait began. `progress` changes when the stream passes a mark.
  bool HasHung(absl::Duration waited, uint32_t progress) {
    stalled_ = progress == progress_ ? stalled_ + std::min(waited - waited_, kLongestGap)
                                     : absl::ZeroDuration();
    waited_ = waited;
    progress_ = progress;
    return stalled_ > limit_;
  }

 private:
  // A longer gap between polls means that the process stood still, and perhaps the GPU with it, as
  // when a virtual machine is moved.
  static constexpr absl::Duration kLongestGap = absl::Milliseconds(100);

  absl::Duration limit_;
  absl::Duration waited_;
  absl::Duration stalled_;
  uint32_t progress_ = 0;
};

}  // namespace warpstring
