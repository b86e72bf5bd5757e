#pragma once

// A counting sort of a search's stretches by unit, with those that warps scan after all the others.

#include <cstdint>

#include "kernels/regex/device_search.h"

namespace warpstring {

struct UnitBuckets {
  int32_t unit_count = 0;
  // Each unit has a bucket for threads and, unit_count later, one for warps, and fills only one.
  // Null if nothing needs sorting.
  const int64_t* starts = nullptr;
  const int32_t* tickets = nullptr;  // For each task, where its stretches lie in their bucket.
};

// Needs only the tasks.
UnitBuckets CountByUnitAsync(const RegexSet& set, const DeviceSearch& search, Workspace& workspace);

// DeviceSearch::order, once the stretches are counted.
const int32_t* OrderStretchesAsync(const DeviceSearch& search, const UnitBuckets& buckets,
                                   Workspace& workspace);

}  // namespace warpstring
