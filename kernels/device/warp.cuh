#pragma once

// Work that the threads of a warp, its *lanes*, do together. All of them run the same code with the
// same values, except inside ForEachLane and in a PerLane. On the host one thread plays all lanes.

#include <cstdint>

#include "kernels/device/launch.cuh"

namespace warpstring {

inline constexpr int kWarpLanes = TileSize(32, 4);

#ifdef __CUDACC__

template <typename T>
struct PerLane {
  T value;

  WS_DEVICE T& operator[](int /*own_lane*/) { return value; }
};

template <typename Visit>
WS_DEVICE void ForEachLane(Visit visit) {
  visit(static_cast<int>(threadIdx.x % kWarpLanes));
}

// A bit for each lane for which test(lane) holds.
template <typename Test>
WS_DEVICE uint32_t LanesWhere(Test test) {
  return __ballot_sync(~0U, test(static_cast<int>(threadIdx.x % kWarpLanes)));
}

WS_DEVICE uint32_t ValueOfLane(const PerLane<uint32_t>& values, int lane) {
  return __shfl_sync(~0U, values.value, lane);
}

// The first lane keeps its own.
WS_DEVICE PerLane<uint32_t> ValuesOfLanesBelow(const PerLane<uint32_t>& values) {
  return {__shfl_up_sync(~0U, values.value, 1)};
}

// Orders the lanes' uses of memory.
WS_DEVICE void SyncLanes() { __syncwarp(); }

// A block stays until its slowest warp ends, so small ones waste least on uneven work.
inline constexpr int32_t kWarpsInBlock = 2;

template <typename Body>
__global__ void __launch_bounds__(kWarpsInBlock* kWarpLanes)
    ForEachWarpKernel(int32_t count, const __grid_constant__ Body body) {
  const auto index = static_cast<int32_t>(blockIdx.x * kWarpsInBlock + threadIdx.x / kWarpLanes);
  if (index < count) body(index);
}

// As ForEachAsync, with a warp for each index.
template <typename Body>
void ForEachWarpAsync(int32_t count, const Body& body, Workspace& workspace) {
  auto* stream = static_cast<cudaStream_t>(workspace.StreamForLaunch());
  if (count <= 0 || !workspace.ok()) return;
  ForEachWarpKernel<<<DivideUp(count, kWarpsInBlock), kWarpsInBlock * kWarpLanes, 0, stream>>>(
      count, body);
  workspace.Update(CudaStatus(cudaGetLastError(), "launching a kernel"));
}

#else

template <typename T>
struct PerLane {
  T values[kWarpLanes];

  T& operator[](int own_lane) { return values[own_lane]; }
};

template <typename Visit>
void ForEachLane(Visit visit) {
  for (int lane = 0; lane < kWarpLanes; ++lane) visit(lane);
}

template <typename Test>
uint32_t LanesWhere(Test test) {
  uint32_t lanes = 0;
  ForEachLane([&](int lane) { lanes |= test(lane) ? 1U << lane : 0; });
  return lanes;
}

inline uint32_t ValueOfLane(const PerLane<uint32_t>& values, int lane) {
  return values.values[lane];
}

inline PerLane<uint32_t> ValuesOfLanesBelow(const PerLane<uint32_t>& values) {
  PerLane<uint32_t> moved = {};
  ForEachLane([&](int lane) { moved[lane] = values.values[Max(lane - 1, 0)]; });
  return moved;
}

inline void SyncLanes() {}

template <typename Body>
void ForEachWarpAsync(int32_t count, const Body& body, Workspace& workspace) {
  ForEachAsync(count, body, workspace);
}

#endif

}  // namespace warpstring
