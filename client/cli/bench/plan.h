#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "client/cli/bench/flags.h"

namespace warpstring::cli::bench {

enum class Transport : uint8_t { kGrpc, kStream, kShm };

// As --transport spells it.
const char* NameOf(Transport transport);

// The shape of the load.
struct Plan {
  size_t request_bytes = 2'000'000;
  size_t row_bytes = 0;  // 0 means lines.
  Transport transport = Transport::kGrpc;
  double rate = 0;  // Requests a second, or 0 for a closed loop.
  size_t concurrency = 16;
  size_t connections = 8;  // At most `concurrency`.
  size_t threads = 1;      // At most `concurrency`, and for streams at most `connections`.
  std::chrono::nanoseconds length = std::chrono::seconds(5);
  std::chrono::nanoseconds warm_up = std::chrono::seconds(1);
};

// Checks the flags and fills in the defaults for a machine with this many cores.
absl::StatusOr<Plan> MakePlan(const Flags& flags, size_t cores);

// The same plan for a closed loop with another number of calls in flight.
Plan WithConcurrency(Plan plan, size_t concurrency, size_t cores);

}  // namespace warpstring::cli::bench
