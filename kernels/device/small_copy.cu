#include "kernels/device/launch.cuh"
#include "kernels/device/small_copy.h"

namespace warpstring {
namespace {

__global__ void __launch_bounds__(kBlockThreads)
    SmallCopyKernel(uint8_t* to, const uint8_t* from, uint32_t bytes) {
  const uint32_t index = blockIdx.x * kBlockThreads + threadIdx.x;
  if (index < bytes) to[index] = from[index];
}

}  // namespace

cudaError_t CopySmallAsync(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  const auto count = static_cast<int32_t>(bytes);
  SmallCopyKernel<<<DivideUp(count, kBlockThreads), kBlockThreads, 0, stream>>>(
      static_cast<uint8_t*>(to), static_cast<const uint8_t*>(from), count);
  return cudaGetLastError();
}

}  // namespace warpstring
