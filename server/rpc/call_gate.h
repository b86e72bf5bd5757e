#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "kernels/core/spin.h"

namespace warpstring {

// Counts the calls in progress, so that a drain can turn new ones away and wait for the rest.
// Thread-safe.
class CallGate {
 public:
  // False once closed. Otherwise the caller must Leave.
  [[nodiscard]] bool TryEnter() {
    const std::scoped_lock lock(mutex_);
    if (open_) ++inside_;
    return open_;
  }

  void Leave() {
    const std::scoped_lock lock(mutex_);
    if (--inside_ == 0 && !open_) emptied_.notify_all();
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    open_ = false;
  }

  // For a closed gate. Returns how many calls are left.
  int WaitUntilEmpty(std::chrono::steady_clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    emptied_.wait_until(lock, deadline, [this] { return inside_ == 0; });
    return inside_;
  }

 private:
  BriefMutex mutex_;
  std::condition_variable_any emptied_;
  bool open_ = true;
  int inside_ = 0;
};

}  // namespace warpstring
