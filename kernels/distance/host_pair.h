#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/core/operation.h"
#include "kernels/distance/myers.h"

namespace warpstring {

// Finds the distance of one pair after another on the CPU, in memory that it reuses.
class HostPairs {
 public:
  using Bytes = absl::Span<const uint8_t>;

  // Long work stops, with any result, once the piece is no longer wanted.
  explicit HostPairs(const Piece& piece) : piece_(piece) {}

  int32_t Distance(Bytes a, Bytes b);

 private:
  template <typename Word, bool kInStrips>
  int32_t Sweep(Bytes pattern, Bytes text, Word* table);

  const Piece& piece_;
  // All zero between pairs.
  uint64_t narrow_table_[MatchEntries::kAll] = {};
  __uint128_t wide_table_[MatchEntries::kAll] = {};
  std::vector<uint8_t> carries_;  // From one strip to the next, for each character of the text.
};

}  // namespace warpstring
