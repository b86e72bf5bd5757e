#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/hash/murmur3.h"
#include "kernels/hash/row_limit.h"
#include "kernels/pipeline/stage.h"

namespace warpstring {

// How a row becomes hashes. A unit is a character or a word.
struct Shingling {
  int32_t size;
  bool words;
  uint32_t seed;

  WS_HOST_DEVICE int32_t CountIn(int32_t units) const {
    return Max(units - size + 1, Min(units, 1));
  }

  template <typename Bytes>
  WS_HOST_DEVICE uint32_t HashOf(const Bytes& shingle) const {
    return Max(Murmur3(shingle, seed), 1U);
  }
};

// MinHashOptions, checked and completed.
struct MinHashParameters {
  // `a` and `b` have this many zeros after them, so that both back ends can work in whole groups.
  static constexpr int32_t kPadding = 16;

  Shingling shingling;
  int32_t count;
  int32_t band_size;  // 0 for signatures.
  std::vector<uint32_t> a;
  std::vector<uint32_t> b;

  int32_t bands() const { return band_size == 0 ? 0 : count / band_size; }
  int64_t bytes_per_row() const {
    return band_size == 0 ? count * sizeof(uint32_t) : bands() * sizeof(uint64_t);
  }
  int32_t work_per_byte() const { return count + 4 * shingling.size; }
};

class MinHashStage final : public Stage {
 public:
  MinHashStage(MinHashParameters parameters, std::string key);

  std::string Key() const override { return key_; }
  absl::Span<const ColumnKind> layout() const override;
  int64_t expansion() const override;
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  MinHashParameters parameters_;
  std::string key_;
  RowLimit limit_;
};

}  // namespace warpstring
