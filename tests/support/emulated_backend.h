#pragma once

#include <cstdint>
#include <limits>
#include <memory>

#include "server/backend/backend.h"

namespace warpstring {

// Runs Operation::RunCuda on the host, in a program that links warpstring_kernels_emulated. Its
// device is as awkward as one may be: all new memory is full of rubbish, each buffer is a heap
// block of its own, the pinned buffer is tiny, and downloads arrive only with a wait.
//
// Memory runs out after `max_allocations` in a batch. Without mapped memory, even the smallest
// batches take the way of large ones.
std::unique_ptr<Backend> MakeEmulatedBackend(
    int64_t max_allocations = std::numeric_limits<int64_t>::max(), size_t mapped_bytes = 0);

struct EmulatedUsage {
  int64_t allocated_bytes = 0;
  int64_t launches = 0;
  int64_t most_launches_in_a_wait = 0;
};

// The same, adding up what its batches use. `usage` must outlive it.
std::unique_ptr<Backend> MakeCountingBackend(EmulatedUsage& usage);

}  // namespace warpstring
