#pragma once

#include <cstddef>

#include "kernels/core/device_stream.h"
#include "kernels/regex/unit.h"

namespace warpstring {

// Adds what warp_scan.cuh needs to an NFA, unless that would be too large or too slow.
void PrepareForWarp(size_t places, Unit& unit, DeviceTable& table);

}  // namespace warpstring
