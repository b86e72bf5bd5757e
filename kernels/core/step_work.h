#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/core/input.h"
#include "kernels/core/operation.h"

namespace warpstring {

// An operation that takes its rows through steps first.
class SteppedOperation : public Operation {
 public:
  virtual int step_count() const = 0;
};

// Every step passes over all bytes of a piece, and neither a row nor a piece that has grown can be
// cut. So many steps get fewer bytes than a few do.
class StepWork {
 public:
  // `most_bytes` is the largest of the limits on a row and on the rows after a step.
  StepWork(const Operation& operation, int64_t most_bytes);

  // RESOURCE_EXHAUSTED, naming the first such row, if one is too long for this many steps.
  absl::Status CheckRows(const Input& input) const;

  // The most that the input's rows may become together.
  int64_t MaxGrownBytes(const Input& input) const;

 private:
  int steps_;
  int64_t max_work_;
};

}  // namespace warpstring
