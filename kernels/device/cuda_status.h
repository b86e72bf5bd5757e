#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "absl/status/status.h"

namespace warpstring {

// RESOURCE_EXHAUSTED for a lack of memory, and INTERNAL for any other error.
inline absl::Status CudaStatus(cudaError_t error, const char* doing) {
  if (error == cudaSuccess) return absl::OkStatus();
  // The thread's last error would otherwise be blamed on its next launch.
  static_cast<void>(cudaGetLastError());
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          std::string(doing) + ": " + cudaGetErrorString(error)};
}

}  // namespace warpstring
