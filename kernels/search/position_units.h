#pragma once

// Turns byte positions within rows into characters or UTF-16 units. A position inside a character
// rounds down, and each byte that Python would not decode counts one. The work is linear in the
// bytes and the entries, in whatever order a row's positions come. For kBytes there is none.

#include <cstdint>

#include "kernels/core/columns.h"
#include "kernels/pipeline/host_rows.h"
#include "kernels/search/search.h"

namespace warpstring {

class DeviceBatch;

// Converts the positions of one piece's matches and groups, if it has any. kSearchRows ascends.
void ConvertPositions(const HostRows& rows, PositionUnit unit, Columns& columns);

// Arrays on the device, with `count` entries each. One of an absent group is left alone.
struct DevicePositions {
  const int32_t* rows;  // They count from the batch's first, not the piece's.
  uint32_t* starts;
  uint32_t* ends;
  int64_t count;
};

void ConvertPositionsAsync(const DevicePositions& positions, PositionUnit unit, DeviceBatch& batch);

}  // namespace warpstring
