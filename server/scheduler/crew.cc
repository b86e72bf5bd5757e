#include "server/scheduler/crew.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace warpstring {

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
  lock.lock();
  lingering_ = false;
}

void Crew::Call(int lanes) {
  if (lingering_ && lanes > 0) {
    called_ = true;
    --lanes;
  }
  if (lanes >= sleeping_ && waking_ < sleeping_) {
    waking_ = sleeping_;
    signal_.notify_all();  // One system call for them all.
  }
  for (; waking_ < std::min(lanes, sleeping_); ++waking_) signal_.notify_one();
}

}  // namespace warpstring
