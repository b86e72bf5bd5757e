#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// Like DeviceBytes, for windows and shingles. Neighbouring threads then read the same cache lines,
// so narrow loads are cheap, and they take less shifting than vectors do.
class OverlappingBytes {
 public:
  WS_HOST_DEVICE OverlappingBytes(const uint8_t* buffer, int32_t begin, int32_t bytes)
      : size(bytes), first_word_(buffer + (begin & ~3)), shift_((begin & 3) * 8) {}

  // `at` is a multiple of 4.
  WS_HOST_DEVICE uint32_t Read32(int32_t at) const {
    return Join(Load(at >> 2), Load((at >> 2) + 1));
  }

  template <typename Visit>
  WS_HOST_DEVICE Vector ForEachVector(Visit visit) const {
    Vector vector;
    uint32_t ahead = Load(0);
    int32_t index = 0;
    for (; index + Vector::kWords <= size >> 2; index += Vector::kWords) {
      WS_UNROLL
      for (int i = 0; i < Vector::kWords; ++i) vector.words[i] = Take(ahead, index + i);
      visit(vector);
    }
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) {
      const int32_t left = (size & 15) - 4 * i;
      vector.words[i] = left <= 0 ? 0 : Take(ahead, index + i) & LowBytes(left);
    }
    return vector;
  }

  template <typename Visit>
  WS_HOST_DEVICE uint32_t ForEachWord(Visit visit) const {
    uint32_t ahead = Load(0);
    for (int32_t index = 0; index < size >> 2; ++index) visit(Take(ahead, index));
    return (size & 3) == 0 ? 0 : Take(ahead, size >> 2) & LowBytes(size & 3);
  }

  int32_t size;

 private:
  static WS_HOST_DEVICE uint32_t LowBytes(int32_t count) {
    return count >= 4 ? ~0U : (1U << (8 * count)) - 1;
  }

  WS_HOST_DEVICE uint32_t Load(int32_t index) const {
    return LoadAligned<uint32_t>(first_word_, index);
  }

  WS_HOST_DEVICE uint32_t Join(uint32_t low, uint32_t high) const {
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> (shift_ & 31));
  }

  // Word `index`, where `ahead` is the aligned word in which it starts, and becomes the next.
  WS_HOST_DEVICE uint32_t Take(uint32_t& ahead, int32_t index) const {
    const uint32_t low = ahead;
    ahead = Load(index + 1);
    return Join(low, ahead);
  }

  const uint8_t* first_word_;
  int32_t shift_;
};

}  // namespace warpstring
