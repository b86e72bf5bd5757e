#pragma once

// Lets one source serve nvcc and a plain C++ compiler. Compiled as plain C++, a .cu file runs its
// kernels as loops on the host, which is how their logic is tested without a GPU.

#include <bit>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define WS_HOST_DEVICE __host__ __device__ __forceinline__
#define WS_DEVICE __device__ __forceinline__
#define WS_KERNEL __device__  // Marks a lambda that is a kernel's body.
#else
#define WS_HOST_DEVICE inline
#define WS_DEVICE inline
#define WS_KERNEL
#endif

#ifdef __CUDA_ARCH__
#define WS_UNROLL _Pragma("unroll")
#else
#define WS_UNROLL
#endif

namespace warpstring {

// By value, unlike std::min and std::max, so that device code may pass host constants.
template <typename T>
WS_HOST_DEVICE constexpr T Min(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
WS_HOST_DEVICE constexpr T Max(T a, T b) {
  return a < b ? b : a;
}

template <typename T>
WS_HOST_DEVICE constexpr T Clamp(T value, T low, T high) {
  return Min(Max(value, low), high);
}

template <typename T>
WS_HOST_DEVICE constexpr T DivideUp(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

// The last index in [low, high] whose value is at most `key`, or `low` if there is none.
template <typename T, typename Key>
WS_HOST_DEVICE int32_t LastNotAbove(const T* sorted, int32_t low, int32_t high, Key key) {
  while (low < high) {
    const int32_t middle = low + (high - low + 1) / 2;
    if (sorted[middle] <= key) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

// The first index in [low, high) whose value is at least `key`, or `high` if there is none.
template <typename T, typename Key>
WS_HOST_DEVICE int32_t FirstNotBelow(const T* sorted, int32_t low, int32_t high, Key key) {
  while (low < high) {
    const int32_t middle = low + (high - low) / 2;
    if (sorted[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

WS_HOST_DEVICE int CountOnes(uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __popcll(bits);
#else
  return std::popcount(bits);
#endif
}

// `bits` is not 0.
WS_HOST_DEVICE int LowestOne(uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __ffsll(static_cast<int64_t>(bits)) - 1;
#else
  return std::countr_zero(bits);
#endif
}

// By 1 to one less than the width.
template <typename Word>
WS_HOST_DEVICE Word RotateLeft(Word word, int by) {
  return word << by | word >> (sizeof(Word) * 8 - by);
}

WS_HOST_DEVICE uint32_t SwapBytes(uint32_t word) {
#ifdef __CUDA_ARCH__
  return __byte_perm(word, 0, 0x0123);
#else
  return __builtin_bswap32(word);
#endif
}

WS_HOST_DEVICE uint64_t MultiplyHigh(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
  return __umul64hi(a, b);
#else
  return static_cast<uint64_t>((static_cast<__uint128_t>(a) * b) >> 64);
#endif
}

// The upper word of high:low shifted left by 0 to 31 bits.
WS_HOST_DEVICE uint32_t FunnelLeft(uint32_t high, uint32_t low, int shift) {
#ifdef __CUDA_ARCH__
  return __funnelshift_l(low, high, shift);
#else
  return static_cast<uint32_t>(((uint64_t{high} << 32 | low) << shift) >> 32);
#endif
}

// A word whose top `count` bits are zero and the others one. Any count is allowed.
WS_HOST_DEVICE uint32_t OnesAfter(int count) {
#ifdef __CUDA_ARCH__
  return __funnelshift_rc(~0U, 0, Max(count, 0));
#else
  return static_cast<uint32_t>(uint64_t{~0U} >> Clamp(count, 0, 32));
#endif
}

// Element `index` of an array of T at `base`, which is aligned for T.
template <typename T>
WS_HOST_DEVICE T LoadAligned(const void* base, int64_t index) {
#ifdef __CUDA_ARCH__
  return static_cast<const T*>(base)[index];
#else
  T value;
  std::memcpy(&value, static_cast<const T*>(base) + index, sizeof(T));
  return value;
#endif
}

template <typename T>
WS_HOST_DEVICE void StoreAligned(void* base, int64_t index, const T& value) {
#ifdef __CUDA_ARCH__
  static_cast<T*>(base)[index] = value;
#else
  std::memcpy(static_cast<T*>(base) + index, &value, sizeof(T));
#endif
}

// Sixteen bytes: the widest load or store of one GPU thread.
struct alignas(16) Vector {
  static constexpr int32_t kBytes = 16;
  static constexpr int kWords = 4;

  uint32_t words[kWords];

  WS_HOST_DEVICE uint32_t Byte(int index) const {
    return (words[index / 4] >> (index % 4 * 8)) & 0xff;
  }
};

// A function from byte to byte.
struct alignas(4) ByteTable {
  uint8_t values[256];
};

}  // namespace warpstring
