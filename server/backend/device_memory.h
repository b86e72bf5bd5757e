#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "kernels/core/budget.h"
#include "server/backend/cuda_handles.h"

namespace warpstring {

// The server's share of one GPU's memory. It comes from a stream-ordered pool, because cudaMalloc
// and cudaFree wait for the whole device. Thread-safe.
class DeviceMemory {
 public:
  struct Releaser {
    cudaStream_t stream = nullptr;
    Reservation reservation;

    void operator()(char* data) {
      static_cast<void>(cudaFreeAsync(data, stream));
      reservation.Release();
    }
  };

  // Destroy it only once no queued work uses it, and before the DeviceMemory.
  using Buffer = std::unique_ptr<char, Releaser>;

  static absl::StatusOr<std::unique_ptr<DeviceMemory>> Create(int device, int64_t max_bytes);

  explicit DeviceMemory(int64_t max_bytes) : budget_(max_bytes) {}

  // Usable at once by work on `stream`, and by other streams after a wait for that one.
  absl::StatusOr<Buffer> Allocate(int64_t bytes, cudaStream_t stream);

  // In buffers, or kept by the pool for reuse.
  int64_t held_bytes() const;

 private:
  Budget budget_;
  OwnedPool pool_;
  OwnedStream release_stream_;
};

}  // namespace warpstring
