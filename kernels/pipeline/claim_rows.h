#pragma once

#include <cstdint>

#include "kernels/pipeline/device_batch.h"

namespace warpstring {

// For a step that counts its output. `offsets`, on the device, are those that its rows would have.
// Asks each piece for room, and gives the batch its new offsets; the step then fills a buffer from
// AllocateData. The rows of a piece that is refused, or is no longer live, become empty, so they
// cost their neighbours nothing. Waits.
void ClaimRows(DeviceBatch& batch, const int64_t* offsets);

}  // namespace warpstring
