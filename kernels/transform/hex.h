#pragma once

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

WS_HOST_DEVICE uint8_t HexDigit(uint8_t nibble) { return nibble + (nibble < 10 ? '0' : 'a' - 10); }

WS_HOST_DEVICE bool IsHexDigit(uint8_t byte) {
  return static_cast<uint8_t>(byte - '0') < 10 || static_cast<uint8_t>((byte | 0x20) - 'a') < 6;
}

// The byte that two digits of either case stand for.
WS_HOST_DEVICE uint8_t HexValue(uint8_t high, uint8_t low) {
  return ((high & 15) + 9 * (high >> 6)) << 4 | ((low & 15) + 9 * (low >> 6));
}

class HexEncodeStep final : public Step {
 public:
  std::string Key() const override { return "encode hex"; }
  int64_t MaxOutputBytes(int64_t bytes) const override { return 2 * bytes; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
};

class HexDecodeStep final : public Step {
 public:
  // A row with both faults reports its bad digit.
  enum Cause : uint8_t { kBadDigit, kOddLength };

  explicit HexDecodeStep(bool keep_invalid) : keep_invalid_(keep_invalid) {}

  std::string Key() const override { return keep_invalid_ ? "decode hex or keep" : "decode hex"; }
  int64_t MaxOutputBytes(int64_t bytes) const override { return keep_invalid_ ? bytes : bytes / 2; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
  absl::Status Explain(uint8_t cause) const override;

 private:
  bool keep_invalid_;
};

}  // namespace warpstring
