#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>

#include "absl/time/time.h"

namespace warpstring {

// Caps one client's open calls at the number that can end in time. The queue is bounded in bytes,
// which may be minutes of work. With shorter deadlines than that, every call would expire just as
// its turn came, and the server would be busy and finish nothing.
//
// Calls are only compared with those whose timeout is alike, and there is no cap until one is late.
class DeadlineCaps {
 public:
  static constexpr int64_t kLeastCap = 8;

  // Unless this is false, call Leave.
  [[nodiscard]] bool TryEnter(absl::Duration timeout) {
    Class& calls = ClassOf(timeout);
    if (calls.open >= calls.cap) return false;
    ++calls.open;
    return true;
  }

  void Leave(absl::Duration timeout, absl::Duration elapsed, bool served) {
    Class& calls = ClassOf(timeout);
    --calls.open;
    if (elapsed > timeout / 4 * 3) {
      // A few that are late together say nothing of the queue.
      if (calls.open >= kLeastCap)
        calls.cap = std::max(std::min(calls.cap - 1, calls.open), kLeastCap);
    } else if (served && elapsed < timeout / 2 && calls.cap < kNoCap) {
      ++calls.cap;
    }
  }

 private:
  static constexpr int64_t kNoCap = std::numeric_limits<int32_t>::max();

  struct Class {
    int64_t open = 0;
    int64_t cap = kNoCap;
  };

  Class& ClassOf(absl::Duration timeout) {
    const int64_t millis = std::clamp<int64_t>(absl::ToInt64Milliseconds(timeout), 0, 1 << 22);
    return classes_[std::bit_width(static_cast<uint64_t>(millis))];
  }

  std::array<Class, 24> classes_;
};

}  // namespace warpstring
