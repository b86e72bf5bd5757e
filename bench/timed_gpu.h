#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/core/device_stream.h"

namespace warpstring::bench {

// The first GPU, with one stream. Failures are thrown.
class TimedGpu {
 public:
  TimedGpu();
  ~TimedGpu();

  std::string name() const;
  DeviceStream& stream();
  // From Milestone::kUploaded to kComputed, once the stream has passed all four.
  double ComputeSeconds() const;
  // Frees what the stream has allocated.
  void EndBatch();

  // In GB/s.
  double DeviceCopyRate(int64_t bytes);
  double PinnedCopyRate(int64_t bytes);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace warpstring::bench
