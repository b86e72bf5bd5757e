#pragma once

// The ways to start a kernel. Each returns before the GPU finishes, and does nothing if the
// workspace has failed. A body must not depend on the order of its calls.

#include <cstdint>

#include "kernels/core/workspace.h"
#include "kernels/device/portable.h"

#ifdef __CUDACC__
#include "kernels/device/cuda_status.h"
#endif

namespace warpstring {

inline constexpr int32_t kBlockThreads = 256;

#ifdef __CUDACC__

// A size that suits the GPU, or a tiny one on the host, where short tests then cross many edges.
constexpr int32_t TileSize(int32_t on_gpu, int32_t /*on_host*/) { return on_gpu; }

WS_DEVICE void AtomicOr(uint32_t* target, uint32_t bits) { atomicOr(target, bits); }

WS_DEVICE void AtomicMax(int32_t* target, int32_t value) { atomicMax(target, value); }

WS_DEVICE void AtomicMin(uint64_t* target, uint64_t value) {
  // NOLINTNEXTLINE(google-runtime-int): the type that CUDA declares.
  auto* word = reinterpret_cast<unsigned long long*>(target);
  // Looking first keeps millions of threads from queueing at one address.
  if (value < __ldcg(word)) atomicMin(word, value);
}

template <typename Body>
__global__ void __launch_bounds__(kBlockThreads)
    ForEachKernel(int32_t count, const __grid_constant__ Body body) {
  const auto index = static_cast<int32_t>(blockIdx.x * kBlockThreads + threadIdx.x);
  if (index < count) body(index);
}

template <int kPerThread, typename Body>
__global__ void __launch_bounds__(kBlockThreads)
    ForEachWithTableKernel(int32_t count, const __grid_constant__ ByteTable table,
                           const __grid_constant__ Body body) {
  __shared__ ByteTable shared;
  if (threadIdx.x < sizeof(table) / sizeof(uint32_t)) {
    StoreAligned(&shared, threadIdx.x, LoadAligned<uint32_t>(&table, threadIdx.x));
  }
  __syncthreads();
  WS_UNROLL
  for (int turn = 0; turn < kPerThread; ++turn) {
    const auto index =
        static_cast<int32_t>((blockIdx.x * kPerThread + turn) * kBlockThreads + threadIdx.x);
    if (index < count) body(index, shared);
  }
}

// Calls body(index) for each index below `count`, a thread each.
template <typename Body>
void ForEachAsync(int32_t count, const Body& body, Workspace& workspace) {
  auto* stream = static_cast<cudaStream_t>(workspace.StreamForLaunch());
  if (count <= 0 || !workspace.ok()) return;
  ForEachKernel<<<DivideUp(count, kBlockThreads), kBlockThreads, 0, stream>>>(count, body);
  workspace.Update(CudaStatus(cudaGetLastError(), "launching a kernel"));
}

// Calls body(index, table) likewise, with the table in shared memory.
template <int kPerThread, typename Body>
void ForEachWithTableAsync(int32_t count, const ByteTable& table, const Body& body,
                           Workspace& workspace) {
  auto* stream = static_cast<cudaStream_t>(workspace.StreamForLaunch());
  if (count <= 0 || !workspace.ok()) return;
  ForEachWithTableKernel<kPerThread>
      <<<DivideUp(count, kBlockThreads * kPerThread), kBlockThreads, 0, stream>>>(count, table,
                                                                                  body);
  workspace.Update(CudaStatus(cudaGetLastError(), "launching a kernel"));
}

#else

constexpr int32_t TileSize(int32_t /*on_gpu*/, int32_t on_host) { return on_host; }

inline void AtomicOr(uint32_t* target, uint32_t bits) { *target |= bits; }
inline void AtomicMax(int32_t* target, int32_t value) { *target = Max(*target, value); }
inline void AtomicMin(uint64_t* target, uint64_t value) { *target = Min(*target, value); }

template <typename Body>
void ForEachAsync(int32_t count, const Body& body, Workspace& workspace) {
  workspace.StreamForLaunch();
  if (!workspace.ok()) return;
  // Odd indexes go up and even ones come down, so a body that leans on a neighbour fails here too.
  for (int32_t index = 1; index < count; index += 2) body(index);
  for (int32_t index = (count - 1) & ~1; index >= 0; index -= 2) body(index);
}

template <int kPerThread, typename Body>
void ForEachWithTableAsync(int32_t count, const ByteTable& table, const Body& body,
                           Workspace& workspace) {
  ForEachAsync(count, [&](int32_t index) { body(index, table); }, workspace);
}

#endif

}  // namespace warpstring
