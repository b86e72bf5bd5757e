#pragma once

#include <cstdint>

#include "kernels/device/byte_flags.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

// IsAsciiWhitespace for the four bytes of a word.
WS_HOST_DEVICE uint32_t FlagAsciiWhitespace(uint32_t word) {
  return FlagBytesIn(word, 0x09, 0x0d) | FlagBytesIn(word, 0x1c, 0x20);
}

class TrimStep final : public Step {
 public:
  std::string Key() const override { return "trim"; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
};

class CollapseWhitespaceStep final : public Step {
 public:
  std::string Key() const override { return "collapse whitespace"; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
};

}  // namespace warpstring
