#include "server/scheduler/crew.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "server/backend/spin.h"

namespace warpstring {

void LockSoon(Lock& lock) {
  for (int pauses = 1; pauses <= 512; pauses *= 2) {
    if (lock.try_lock()) return;
    for (int i = 0; i < pauses; ++i) PauseInSpin();
  }
  lock.lock();
}

void Crew::Sleep(Lock& lock, absl::Duration time) {
  ++sleeping_;
  signal_.wait_for(lock, absl::ToChronoNanoseconds(std::min(time, absl::Hours(1))));
  --sleeping_;
  waking_ = std::max(waking_ - 1, 0);
}

void Crew::Linger(Lock& lock, absl::Duration time) {
  lingering_ = true;
  called_ = false;
  lock.unlock();
  const auto end = std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(time);
  while (!called_ && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  LockSoon(lock);
  lingering_ = false;
}

void Crew::Call(int lanes) {
  if (lingering_ && lanes > 0) {
    called_ = true;
    --lanes;
  }
  for (; waking_ < std::min(lanes, sleeping_); ++waking_) signal_.notify_one();
}

}  // namespace warpstring
