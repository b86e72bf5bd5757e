#pragma once

namespace warpstring {

// Lets the core's other thread work while this one polls.
inline void PauseInSpin() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace warpstring
