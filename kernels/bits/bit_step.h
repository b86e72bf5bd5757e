#pragma once

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

// No row has this many bits, so a longer shift or range acts like one of this length.
inline constexpr int64_t kBeyondAnyRow = kMaxBufferBytes * 8 + 1;

// Each bit step copies one or two runs of a row's bits over a background, which is the row itself
// for a move and zeros otherwise.
struct BitMotion {
  enum class Kind : uint8_t { kShift, kRotate, kMove };

  Kind kind;
  int64_t delta;
  int64_t start = 0;  // Only for kMove.
  int64_t count = 0;  // Only for kMove.

  // The shortest row that can take it.
  WS_HOST_DEVICE int64_t MinRowBytes() const {
    return kind == Kind::kMove ? DivideUp<int64_t>(start + count + Max<int64_t>(delta, 0), 8) : 0;
  }

  // Calls copy(begin, end, distance): output bits [begin, end) come from `distance` bits earlier.
  // A run may be empty or reversed. The row is not empty.
  template <Kind kKind, typename Copy>
  WS_HOST_DEVICE void ForEachRun(int64_t row_bits, Copy copy) const {
    if constexpr (kKind == Kind::kMove) {
      copy(start + delta, Min(start + delta + count, row_bits), delta);
    } else {
      int64_t by = delta;
      if (kKind == Kind::kRotate && (by >= row_bits || by <= -row_bits)) by %= row_bits;
      copy(Max<int64_t>(by, 0), row_bits + Min<int64_t>(by, 0), by);
      if constexpr (kKind == Kind::kRotate) {
        copy(by > 0 ? 0 : row_bits + by, by > 0 ? by : row_bits,
             by > 0 ? by - row_bits : by + row_bits);
      }
    }
  }
};

class BitStep final : public Step {
 public:
  explicit BitStep(const BitMotion& motion) : motion_(motion) {}

  std::string Key() const override;
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
  absl::Status Explain(uint8_t cause) const override;

 private:
  BitMotion motion_;
};

}  // namespace warpstring
