#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/backend/backend.h"

namespace warpstring {

struct CudaOptions {
  // On an H100, 2 to 8 streams and batches of 4 or 16 MiB carry the same load through gRPC. More
  // streams make each batch slower, as their threads contend for the driver.
  int streams = 4;
  int64_t batch_bytes = int64_t{4} << 20;
  int64_t max_device_bytes = 0;  // 0 means half of the memory that is free at the start.
  // Each stream keeps this many times batch_bytes on the device, which serves an ordinary batch
  // with no call to the driver. With 0 each buffer stands alone, as compute-sanitizer needs.
  int64_t standing_batches = 16;
  // A wait that lasts this long counts as a hung device.
  absl::Duration watchdog = absl::Seconds(30);
};

// Opens the first visible GPU. The error says why that failed: a build without CUDA, no driver, no
// device, no kernels for it, or too little memory.
absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(const CudaOptions& options);

}  // namespace warpstring
