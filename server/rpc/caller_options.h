#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace warpstring {

// The limits on what clients may have open, and on what they are still sending.
struct CallerOptions {
  int max_connections = 4096;
  int max_calls = 16'384;  // Unary ones.
  int max_streams = 2048;
  int64_t max_receive_bytes = int64_t{2} << 30;
  absl::Duration upload_time = absl::Seconds(120);
};

}  // namespace warpstring
