#pragma once

#include <cstdint>

#include "kernels/core/workspace.h"
#include "kernels/pipeline/device_rows.h"

namespace warpstring {

// Rows on the device with one word for each character, as SymbolAt gives them.
struct DeviceSymbols {
  const uint32_t* values = nullptr;
  const int32_t* offsets = nullptr;

  WS_HOST_DEVICE const uint32_t* Row(int32_t row) const { return values + offsets[row]; }
  WS_HOST_DEVICE int32_t Size(int32_t row) const { return offsets[row + 1] - offsets[row]; }
};

DeviceSymbols DecodeSymbolsAsync(const DeviceRows& rows, Workspace& workspace);

}  // namespace warpstring
