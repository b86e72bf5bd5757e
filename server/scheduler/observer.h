#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "server/backend/backend.h"
#include "server/scheduler/job.h"

namespace warpstring {

struct BatchRecord {
  std::string_view method;
  Placement placement = Placement::kCpu;  // Never kMixed.
  int requests = 0;
  int64_t input_bytes = 0;  // Of all its pieces.
  // Of the pieces that got their result here, so a piece that falls back counts once.
  int64_t finished_input_bytes = 0;
  int64_t finished_output_bytes = 0;
  int64_t finished_rows = 0;
  StageTimes times;
};

// Hears what the scheduler does, on the lanes' threads, with no lock held. It hears of a batch
// before that batch's jobs are answered.
class SchedulerObserver {
 public:
  virtual ~SchedulerObserver() = default;

  virtual void OnBatch(const BatchRecord& /*batch*/) {}

  // A piece moved from the GPU to the CPU, for one of the reasons that metrics.cc lists. That of a
  // Job::cpu_reason is heard inside Submit.
  virtual void OnFallback(std::string_view /*reason*/) {}

  // Called at most once for each GPU, which then gets no more work. The cause names it.
  virtual void OnDeviceFailure(const absl::Status& /*cause*/) {}
};

}  // namespace warpstring
