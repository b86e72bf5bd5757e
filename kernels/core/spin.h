#pragma once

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
    for (int tries = 0; tries < kTries; ++tries) {
      if (mutex_.try_lock()) return;
      for (int i = 0; i < kPausesBetweenTries; ++i) PauseInSpin();
    }
    mutex_.lock();
  }

  void unlock() { mutex_.unlock(); }

 private:
  static constexpr int kTries = 128;
  static constexpr int kPausesBetweenTries = 8;

  std::mutex mutex_;
};

}  // namespace warpstring
