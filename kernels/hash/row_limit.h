#pragma once

#include <cstdint>

#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/host_rows.h"

namespace warpstring {

// The scheduler cannot cut a row, so a stage whose cost for a byte is the request's choice bounds
// the work for one.
class RowLimit {
 public:
  // `remedy` is a literal, which completes "send shorter rows, or ".
  RowLimit(int64_t max_work, int64_t work_per_byte, const char* remedy)
      : max_bytes_(static_cast<int32_t>(Min(max_work / work_per_byte, kMaxBufferBytes))),
        remedy_(remedy) {}

  int32_t max_bytes() const { return max_bytes_; }

  // These fail each piece that has a longer row. The second waits if there may be one.
  void Enforce(const HostRows& rows, Piece& piece) const;
  void Enforce(DeviceBatch& batch) const;

 private:
  absl::Status TooCostly(int32_t row) const;

  int32_t max_bytes_;
  const char* remedy_;
};

}  // namespace warpstring
