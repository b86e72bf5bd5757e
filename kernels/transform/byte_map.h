#pragma once

#include <cstdint>
#include <optional>

#include "kernels/device/portable.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

// Replaces each byte by a function of that byte alone, so it need not know where rows end.
class ByteMapStep final : public Step {
 public:
  // Adds `delta` to the bytes from `first` to `last`. A CPU does that many bytes at a time.
  struct RangeAdd {
    uint8_t first;
    uint8_t last;
    uint8_t delta;

    uint8_t Apply(uint8_t byte) const {
      const bool inside = static_cast<uint8_t>(byte - first) <= static_cast<uint8_t>(last - first);
      return byte + (inside ? delta : 0);
    }
  };

  explicit ByteMapStep(const ByteTable& table) : table_(table) {}
  explicit ByteMapStep(RangeAdd range);

  std::string Key() const override;
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  ByteTable table_ = {};
  std::optional<RangeAdd> range_;
};

}  // namespace warpstring
