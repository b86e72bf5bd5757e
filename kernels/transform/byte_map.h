#pragma once

#include <cstdint>
#include <vector>

#include "kernels/device/portable.h"
#include "kernels/pipeline/fusable_step.h"

namespace warpstring {

// Replaces each byte by a function of that byte alone, and may reverse each row's bytes too. Any
// two such steps make one.
class ByteMapStep final : public FusableStep {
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

  ByteMapStep(const ByteTable& table, bool reverses) : table_(table), reverses_(reverses) {}
  explicit ByteMapStep(RangeAdd range);

  std::string Key() const override;
  StepPtr FusedWith(const Step& next) const override;
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  void Map(const uint8_t* in, int32_t bytes, uint8_t* out) const;

  ByteTable table_ = {};
  bool reverses_ = false;
  std::vector<RangeAdd> ranges_;  // If there are any, they do in turn what the table does.
};

}  // namespace warpstring
