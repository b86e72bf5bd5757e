#pragma once

#include <cstdint>
#include <memory>

#include "kernels/core/device_stream.h"
#include "kernels/distance/row_table.h"

namespace warpstring {

// The rows that Nearest chooses from, with what one pass over them tells.
struct Candidates {
  // A GPU thread scans one slice, which ends once it weighs this much as Input counts.
  static constexpr int32_t kSliceWeight = 512;
  static constexpr int32_t kMostSliceRows = kSliceWeight / Input::kRowWeight;
  // It passes over rows of more bytes than this.
  static constexpr int32_t kShortBytes = 2048;

  explicit Candidates(RowTable table);

  RowTable rows;
  bool ascii;
  int32_t longest = 0;  // In bytes.
  int64_t cells = 0;    // The sum of their lengths as work is counted.

  // The first row of each slice, the number of rows, and then each long row.
  std::shared_ptr<const DeviceTable> index;
  int32_t slices = 0;
  int32_t long_rows = 0;
};

}  // namespace warpstring
