#pragma once

#include <cstdint>

#include "kernels/hash/modular.h"
#include "kernels/pipeline/stage.h"

namespace warpstring {

// The Rabin-Karp hash of windows of one size.
struct RollingHash {
  int32_t window;
  Modulus modulus;
  Modulus::Factor base;
  Modulus::Factor base_to_window;

  WS_HOST_DEVICE int32_t WindowsIn(int32_t row_bytes) const {
    return Max(row_bytes - window + 1, 0);
  }

  WS_HOST_DEVICE uint64_t Append(uint64_t hash, uint8_t byte) const {
    return modulus.Add(modulus.Multiply(hash, base), modulus.Reduce(byte));
  }

  // From the hash of the window at `bytes` to that of the next.
  WS_HOST_DEVICE uint64_t Roll(uint64_t hash, const uint8_t* bytes) const {
    return modulus.Subtract(Append(hash, bytes[window]),
                            modulus.Multiply(bytes[0], base_to_window));
  }
};

class WindowHashStage final : public Stage {
 public:
  static constexpr int64_t kBytesPerWindow = sizeof(uint32_t) + sizeof(uint64_t);

  explicit WindowHashStage(const RollingHash& hash) : hash_(hash) {}

  std::string Key() const override;
  absl::Span<const ColumnKind> layout() const override;
  int64_t expansion() const override { return kBytesPerWindow; }
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  RollingHash hash_;
};

}  // namespace warpstring
