#pragma once

#include <cstdint>

#include "kernels/hash/overlapping_bytes.cuh"
#include "kernels/pipeline/device_batch.h"

namespace warpstring {

// The characters or words of a batch on the device, numbered across its rows.
struct ShingleUnits {
  const uint8_t* text;    // The rows themselves, or their words with a space after each.
  const int32_t* bounds;  // Where each unit starts there, and then where the last ends.
  const int32_t* firsts;  // The units before each row, and then all.
  int32_t separator_bytes;

  WS_HOST_DEVICE int32_t CountIn(int32_t row) const { return firsts[row + 1] - firsts[row]; }

  // Of one unit or more.
  WS_HOST_DEVICE OverlappingBytes Bytes(int32_t first, int32_t end) const {
    return {text, bounds[first], bounds[end] - bounds[first] - separator_bytes};
  }
};

ShingleUnits FindShingleUnitsAsync(DeviceBatch& batch, bool words);

}  // namespace warpstring
