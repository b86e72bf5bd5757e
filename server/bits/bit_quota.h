#pragma once

#include <atomic>
#include <cstdint>

#include "absl/time/time.h"
#include "kernels/core/budget.h"

namespace warpstring {

struct BitOptions {
  int64_t max_buffer_bytes = int64_t{64} << 20;
  int64_t max_memory_bytes = int64_t{2} << 30;  // Of all buffers, wherever they are.
  int64_t max_work_bytes = int64_t{1} << 30;    // What the ops of one message may touch.
  absl::Duration idle_time = absl::Minutes(10);
};

// The limits on the buffers of EditBits, and what those hold now. Thread-safe.
struct BitQuota {
  explicit BitQuota(const BitOptions& limits) : options(limits), memory(limits.max_memory_bytes) {}

  const BitOptions options;
  Budget memory;
  std::atomic<int64_t> buffers = 0;
};

}  // namespace warpstring
