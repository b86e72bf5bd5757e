#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "kernels/pipeline/host_rows.h"

namespace warpstring {

class DeviceBatch;

// A row that a step cannot take.
struct RowFault {
  int32_t row = 0;
  uint8_t cause = 0;  // The step's own code.
};

// Turns rows into as many new rows. Immutable.
class Step {
 public:
  virtual ~Step() = default;

  // Equal only for steps that do the same.
  virtual std::string Key() const = 0;

  // The most bytes that rows of `bytes` in all can become.
  virtual int64_t MaxOutputBytes(int64_t bytes) const { return bytes; }

  // At the first bad row it returns that, leaving only the results of the rows before it.
  virtual std::optional<RowFault> RunCpu(HostRows& rows) const = 0;

  // Reports bad rows to batch.faults(), and gives them any result within MaxOutputBytes.
  virtual void RunCuda(DeviceBatch& batch) const = 0;

  // The error for a cause that this step reported. The pipeline adds the row and the index.
  virtual absl::Status Explain(uint8_t /*cause*/) const {
    return absl::InternalError("a step reported a fault that it cannot explain");
  }
};

}  // namespace warpstring
