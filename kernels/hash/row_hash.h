#pragma once

#include <cstdint>

#include "kernels/hash/hash.h"
#include "kernels/pipeline/stage.h"

namespace warpstring {

// One GPU thread hashes a whole row. A longer row would hold its launch for milliseconds, so its
// piece goes to the CPU.
inline constexpr int32_t kMaxDeviceHashRowBytes = 128 << 10;

struct Xxh3Secret {
  uint64_t words[25];  // 192 bytes, and a word that an unaligned read may touch.
};

struct Xxh3Secrets {
  Xxh3Secret standard;
  Xxh3Secret seeded;
};

Xxh3Secrets MakeXxh3Secrets(uint64_t seed);

class RowHashStage final : public Stage {
 public:
  RowHashStage(HashAlgorithm algorithm, uint64_t seed) : algorithm_(algorithm), seed_(seed) {}

  std::string Key() const override;
  absl::Span<const ColumnKind> layout() const override;
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCpuOnInput(Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  HashAlgorithm algorithm_;
  uint64_t seed_;
};

}  // namespace warpstring
