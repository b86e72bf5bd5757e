#pragma once

#include <cstdint>

#include "kernels/pipeline/device_batch.h"

namespace warpstring {

// One range of each row, in parallel arrays on the device. Starts count from the batch's first
// byte.
struct RowRanges {
  int32_t* starts;
  int32_t* sizes;
};

RowRanges AllocateRowRanges(DeviceBatch& batch);

// Leaves only its range in each row, and overwrites the sizes. Waits.
void KeepRowRanges(DeviceBatch& batch, const RowRanges& ranges);

}  // namespace warpstring
