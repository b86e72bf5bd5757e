#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// 128 bits of a buffer in reading order: bit 0 is the top bit of words[0]. A thread builds each
// vector of its output from windows of the input, whatever their alignment.
struct BitWindow {
  static constexpr int kBits = 128;

  uint32_t words[Vector::kWords];

  // The bits from `position` on. Those outside the buffer's `bytes` are arbitrary.
  WS_DEVICE static BitWindow Load(const uint8_t* data, int32_t bytes, int64_t position) {
    const auto first = static_cast<int32_t>(position >> 5);
    const int shift = static_cast<int>(position & 31);
    uint32_t loaded[Vector::kWords + 1];
    WS_UNROLL
    for (int i = 0; i <= Vector::kWords; ++i) {
      // As unsigned, an index before the buffer is clamped like one after it.
      const uint32_t index = Min<uint32_t>(first + i, bytes / 4);
      loaded[i] = SwapBytes(LoadAligned<uint32_t>(data, index));
    }
    BitWindow window;
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) {
      window.words[i] = FunnelLeft(loaded[i], loaded[i + 1], shift);
    }
    return window;
  }

  WS_DEVICE static BitWindow From(const Vector& vector) {
    BitWindow window;
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) window.words[i] = SwapBytes(vector.words[i]);
    return window;
  }

  WS_DEVICE Vector ToVector() const {
    Vector vector;
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) vector.words[i] = SwapBytes(words[i]);
    return vector;
  }

  // Takes bits [begin, end) from `other`. The range may reach outside the window.
  WS_DEVICE void Take(const BitWindow& other, int begin, int end) {
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) {
      const uint32_t mask = OnesAfter(begin - 32 * i) & ~OnesAfter(end - 32 * i);
      words[i] = (words[i] & ~mask) | (other.words[i] & mask);
    }
  }
};

}  // namespace warpstring
