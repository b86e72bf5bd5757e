#pragma once

// Scans and sorts. They live in one file because CUB is slow to compile.

#include <cstdint>

#include "kernels/core/workspace.h"

namespace warpstring {

// `values` has count + 1 elements, of which the last is ignored. Each becomes the sum of those
// before it, so the last becomes the total.
void PrefixSumAsync(int32_t* values, int32_t count, Workspace& workspace);
void PrefixSumAsync(int64_t* values, int32_t count, Workspace& workspace);

// Keys, each with a count, on the device.
struct Tally {
  uint64_t* keys = nullptr;
  int64_t* counts = nullptr;
  int32_t size = 0;
};

inline Tally AllocateTally(int32_t size, Workspace& workspace) {
  return {workspace.Allocate<uint64_t>(size), workspace.Allocate<int64_t>(size), size};
}

// Sorts by key and adds up the counts of equal keys. Keys are below 2^key_bits. It overwrites
// `tally`, and waits.
Tally SumByKey(Tally tally, int key_bits, Workspace& workspace);

}  // namespace warpstring
