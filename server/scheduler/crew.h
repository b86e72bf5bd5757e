#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "absl/time/time.h"
#include "kernels/core/spin.h"

namespace warpstring {

using Lock = std::unique_lock<BriefMutex>;

// The idle lanes that take the same work. All calls need the one lock that the waits release.
class Crew {
 public:
  // Until it is called, or for at most `time`. It may also return for no reason.
  void Sleep(Lock& lock, absl::Duration time);

  // The same without leaving the core, which spares the next job a wake-up.
  void Linger(Lock& lock, absl::Duration time);

  // Makes sure that this many idle lanes are on their way, or all that there are.
  void Call(int lanes);
  void CallAll() { Call(sleeping_ + 1); }

  bool lingering() const { return lingering_; }

 private:
  std::condition_variable_any signal_;
  int sleeping_ = 0;
  int waking_ = 0;  // Of those.
  bool lingering_ = false;
  alignas(64) std::atomic<bool> called_ = false;  // In a cache line of its own, as it is polled.
};

}  // namespace warpstring
