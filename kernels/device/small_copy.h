#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace warpstring {

inline constexpr size_t kMaxSmallCopyBytes = 4096;

// Copies between device memory and mapped pinned memory with a kernel. A GPU's copy engines serve
// all streams in turn, so there a few bytes would wait for other streams' megabytes.
cudaError_t CopySmallAsync(void* to, const void* from, size_t bytes, cudaStream_t stream);

}  // namespace warpstring
