#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>

#include "server/backend/cuda_handles.h"

namespace warpstring {

// A word of pinned memory that a stream writes as it passes. Polling it takes none of the driver's
// locks, for which threads that query their streams would hold up those that launch.
class StreamSignal {
 public:
  // False if this driver or device has no such thing.
  [[nodiscard]] bool SendAsync(cudaStream_t stream);

  // How many of those the stream has passed.
  uint32_t passed() const {
    if (word_ == nullptr) return 0;
    return std::atomic_ref(*static_cast<uint32_t*>(word_.get())).load(std::memory_order_acquire);
  }

  // Whether it has passed the last. After a fault it never does.
  bool arrived() const { return passed() == sent_; }

 private:
  OwnedPinned word_;
  uint32_t sent_ = 0;
};

}  // namespace warpstring
