#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/device/portable.h"
#include "kernels/pipeline/step.h"
#include "kernels/transform/encodings.h"

namespace warpstring {

WS_HOST_DEVICE int64_t Base64EncodedBytes(int64_t bytes) { return 4 * DivideUp<int64_t>(bytes, 3); }

// How a row to be decoded divides into digits and padding.
struct Base64Shape {
  int32_t digits;
  int32_t padding;

  WS_HOST_DEVICE static Base64Shape Of(const uint8_t* row, int32_t size) {
    int32_t padding = 0;
    while (padding < Min(size, 2) && row[size - 1 - padding] == '=') ++padding;
    return {size - padding, padding};
  }

  // Padding is either left out or complete.
  WS_HOST_DEVICE bool valid() const {
    return padding == 0 ? digits % 4 != 1 : (digits + padding) % 4 == 0;
  }
  WS_HOST_DEVICE int32_t decoded_bytes() const { return digits - DivideUp(digits, 4); }
};

// It counts its output because the bound, four bytes for a row of one, is far above the usual.
class Base64EncodeStep final : public Step {
 public:
  explicit Base64EncodeStep(Base64Alphabet alphabet);

  std::string Key() const override;
  bool counts_output() const override { return true; }
  int64_t expansion() const override { return 2; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  Base64Alphabet alphabet_;
  ByteTable digits_ = {};  // For the lowest six bits of the index.
};

class Base64DecodeStep final : public Step {
 public:
  // A row with both faults reports its bad digit.
  enum Cause : uint8_t { kBadDigit, kBadLength };

  Base64DecodeStep(Base64Alphabet alphabet, bool keep_invalid);

  std::string Key() const override;
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
  absl::Status Explain(uint8_t cause) const override;

 private:
  Base64Alphabet alphabet_;
  bool keep_invalid_;
  ByteTable values_ = {};  // Above 63 for a byte that is no digit.
};

// The digits for 62 and 63, which are all that the alphabets differ in.
inline std::string_view LastBase64Digits(Base64Alphabet alphabet) {
  return alphabet == Base64Alphabet::kUrl ? "-_" : "+/";
}

}  // namespace warpstring
