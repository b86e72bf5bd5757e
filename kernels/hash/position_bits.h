#pragma once

// Bitmaps with a bit for each byte of a batch, lowest first, in words of 32.

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring::position_bits {

inline constexpr int32_t kPerWord = 32;

// The position just past the last byte has a bit too.
WS_HOST_DEVICE int32_t WordsFor(int32_t bytes) { return bytes / kPerWord + 1; }

WS_HOST_DEVICE int32_t WordOf(int32_t position) { return position >> 5; }
WS_HOST_DEVICE int32_t BitOf(int32_t position) { return position & (kPerWord - 1); }

// The bits below `bit`, which may lie outside the word.
WS_HOST_DEVICE uint32_t Below(int32_t bit) { return OnesAfter(kPerWord - bit); }

WS_HOST_DEVICE bool Has(const uint32_t* words, int32_t position) {
  return (words[WordOf(position)] >> BitOf(position) & 1) != 0;
}

// `bits` is not 0.
WS_HOST_DEVICE int32_t Highest(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(bits);
#else
  return 31 - __builtin_clz(bits);
#endif
}

}  // namespace warpstring::position_bits
