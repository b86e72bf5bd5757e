#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/backend/backend.h"

namespace warpstring {

struct CudaOptions {
  // CUDA's numbers; none means all visible. A GPU that is listed twice acts as two.
  std::vector<int> devices;
  // These are for each device.
  int streams = 6;
  // Smaller batches spend too much of their time in the driver to keep the bus full.
  int64_t batch_bytes = int64_t{16} << 20;
  int64_t max_device_bytes = 0;  // 0 means half of the memory that is free at the start.
  // Each stream keeps this many times batch_bytes on the device, which serves an ordinary batch
  // with no call to the driver. With 0 each buffer stands alone, as compute-sanitizer needs, and
  // none is mapped from the host.
  int64_t standing_batches = 12;
  // A stream that makes no progress for this long counts as hung.
  absl::Duration watchdog = absl::Seconds(30);
};

// One for each device. The error says why that failed: a build without CUDA, no driver, no device,
// no kernels for it, or too little memory.
absl::StatusOr<std::vector<std::unique_ptr<Backend>>> MakeCudaBackends(const CudaOptions& options);

}  // namespace warpstring
