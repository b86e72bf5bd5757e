#pragma once

// Windows on the device, from their hashes to the result.

#include <cstdint>
#include <vector>

#include "kernels/hash/window_hash.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/output_plan.h"

namespace warpstring {

// A batch's windows, by the position where each starts. The bitmaps are those of position_bits.h.
struct DeviceWindows {
  int32_t words;
  uint32_t* present;
  uint32_t* joined;  // Whether the next window belongs to the same stretch.
  uint64_t* values;  // The caller fills in those that are present. It has a word more.
};

// Leaves out the rows over `max_row_bytes`, and the windows that hold a byte of the bitmap
// `skipped`, which may be null.
DeviceWindows FindWindowsAsync(DeviceBatch& batch, int32_t window_bytes, int32_t max_row_bytes,
                               const uint32_t* skipped);

// A byte for each position of the bitmaps: 1 for the minimizers, and otherwise 0.
const uint8_t* FlagMinimizersAsync(const DeviceWindows& windows, int32_t span,
                                   Workspace& workspace);

// Ends the batch with the windows that the filter keeps. It overwrites `present`.
void ReportWindows(DeviceBatch& batch, const DeviceWindows& windows, const WindowFilter& filter);

struct WindowWriter {
  OutputMap map;
  uint32_t* positions;
  uint64_t* values;

  WS_HOST_DEVICE void Write(int64_t item, int32_t position, uint64_t value) const {
    positions[item] = position;
    values[item] = value;
  }
};

// Room for the result of the pieces that can pay for it.
class WindowOutput {
 public:
  // `offsets`, on the device, count the windows before each row. Waits.
  WindowOutput(DeviceBatch& batch, const int32_t* offsets);

  const WindowWriter& writer() const { return writer_; }

  // Ends the batch.
  void Finish() const;

 private:
  DeviceBatch& batch_;
  const int32_t* offsets_;
  std::vector<int32_t> starts_;
  OutputPlan plan_;
  WindowWriter writer_;
};

}  // namespace warpstring
