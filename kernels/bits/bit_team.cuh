#pragma once

// The threads of one block, for code that passes barriers. On the host a loop stands in for them.

#include <array>
#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

#ifdef __CUDACC__

template <int kSize>
struct BitTeam {
  static constexpr int kThreads = kSize;

  // A value of each thread, which lives from one Each to the next.
  template <typename T>
  struct Own {
    T value;
    WS_DEVICE T& operator[](int /*thread*/) { return value; }
  };

  template <typename Body>
  WS_DEVICE static void Each(const Body& body) {
    body(static_cast<int>(threadIdx.x));
  }

  WS_DEVICE static void Sync() { __syncthreads(); }

  // Adds all threads' values to *total, by the end of the launch. It is no barrier.
  WS_DEVICE static void AddTo(uint32_t* total, Own<uint32_t>& values) {
    const uint32_t sum = WarpSum(values.value);
    if (threadIdx.x % 32 == 0 && sum != 0) atomicAdd(total, sum);
  }

  // Replaces each value with the sum of the earlier threads', and gives the sum of all.
  WS_DEVICE static uint32_t SumBefore(Own<uint32_t>& values) {
    __shared__ uint32_t warp_sums[kThreads / 32];
    const uint32_t lane = threadIdx.x % 32;
    uint32_t through = values.value;
    WS_UNROLL
    for (uint32_t step = 1; step < 32; step *= 2) {
      const uint32_t earlier = __shfl_up_sync(~0U, through, step);
      if (lane >= step) through += earlier;
    }
    if (lane == 31) warp_sums[threadIdx.x / 32] = through;
    __syncthreads();
    const uint32_t of_warp = lane < kThreads / 32 ? warp_sums[lane] : 0;
    __syncthreads();
    values.value = through - values.value + WarpSum(lane < threadIdx.x / 32 ? of_warp : 0);
    return WarpSum(of_warp);
  }

 private:
  WS_DEVICE static uint32_t WarpSum(uint32_t value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return __reduce_add_sync(~0U, value);
#else
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
    return value;
#endif
  }
};

#else

template <int kSize>
struct BitTeam {
  static constexpr int kThreads = kSize;

  template <typename T>
  using Own = std::array<T, kThreads>;

  // In an order that suits neither direction of a move, so that a missing barrier shows.
  template <typename Body>
  static void Each(const Body& body) {
    for (int thread = 1; thread < kThreads; thread += 2) body(thread);
    for (int thread = kThreads - 2; thread >= 0; thread -= 2) body(thread);
  }

  static void Sync() {}

  static void AddTo(uint32_t* total, Own<uint32_t>& values) {
    for (const uint32_t value : values) *total += value;
  }

  static uint32_t SumBefore(Own<uint32_t>& values) {
    uint32_t sum = 0;
    for (uint32_t& value : values) {
      sum += value;
      value = sum - value;
    }
    return sum;
  }
};

#endif

}  // namespace warpstring
