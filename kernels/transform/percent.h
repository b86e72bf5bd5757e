#pragma once

#include <cstdint>

#include "kernels/device/byte_flags.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

// The bytes that RFC 3986 calls unreserved.
WS_HOST_DEVICE uint32_t FlagUnreserved(uint32_t word) {
  return FlagDigitsAndLetters(word, 'z') | FlagBytesIn(word, '-', '.') | FlagBytesOf(word, '_') |
         FlagBytesOf(word, '~');
}

WS_HOST_DEVICE uint8_t UpperHexDigit(uint8_t nibble) {
  return nibble + (nibble < 10 ? '0' : 'A' - 10);
}

// It counts its output because the bound, three bytes for one, is far above the usual.
class PercentEncodeStep final : public Step {
 public:
  std::string Key() const override { return "encode percent"; }
  bool counts_output() const override { return true; }
  int64_t expansion() const override { return 3; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
};

class PercentDecodeStep final : public Step {
 public:
  enum Cause : uint8_t { kStrayPercent };

  explicit PercentDecodeStep(bool keep_invalid) : keep_invalid_(keep_invalid) {}

  std::string Key() const override {
    return keep_invalid_ ? "decode percent or keep" : "decode percent";
  }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
  absl::Status Explain(uint8_t cause) const override;

 private:
  bool keep_invalid_;
};

}  // namespace warpstring
