#pragma once

#include <atomic>
#include <mutex>

namespace warpstring {

// Lets the core's other thread work while this one polls.
inline void PauseInSpin() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// For locks that many threads take often and briefly. It spins before it sleeps, because being
// woken takes a hundred times as long as such a lock is held.
class BriefMutex {
 public:
  void lock() {
    int spins = 0;
    // Only reading while it is held leaves the cache line with the holder.
    while (spins < kSpins && (held_.load(std::memory_order_relaxed) || !mutex_.try_lock())) {
      PauseInSpin();
      ++spins;
    }
    if (spins == kSpins) mutex_.lock();
    held_.store(true, std::memory_order_relaxed);
  }

  void unlock() {
    held_.store(false, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  static constexpr int kSpins = 1000;

  std::atomic<bool> held_ = false;
  std::mutex mutex_;
};

}  // namespace warpstring
