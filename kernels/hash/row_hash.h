#pragma once

#include <cstdint>

#include "kernels/hash/digests.h"
#include "kernels/hash/hash.h"
#include "kernels/pipeline/stage.h"

namespace warpstring {

// One GPU thread hashes a whole row or shingle. A longer one would hold its launch for
// milliseconds, so its piece goes to the CPU.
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
  RowHashStage(HashAlgorithm algorithm, uint64_t seed, const HmacKey& key)
      : algorithm_(algorithm), seed_(seed), key_(key) {}

  std::string Key() const override;
  absl::Span<const ColumnKind> layout() const override;
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCpuOnInput(Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  int64_t bytes_per_row() const { return Max<int64_t>(DigestBytes(algorithm_), sizeof(uint64_t)); }

  HashAlgorithm algorithm_;
  uint64_t seed_;
  HmacKey key_;
};

}  // namespace warpstring
