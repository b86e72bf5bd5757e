#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

enum class HashAlgorithm : uint8_t { kXxh3, kXxh64, kMurmur3 };

enum HashColumn : uint8_t {
  kHashValues,  // One uint64_t a row.
};

// Refuses a seed that is too wide for the algorithm.
absl::StatusOr<StagePtr> MakeRowHash(HashAlgorithm algorithm, uint64_t seed);

inline constexpr uint64_t kDefaultPolynomialBase = 257;
inline constexpr uint64_t kDefaultPolynomialModulus = (uint64_t{1} << 61) - 1;

enum WindowColumn : uint8_t {
  kWindowRowOffsets,  // rows + 1 uint32_t values, from 0.
  kWindowPositions,   // One uint32_t a window.
  kWindowValues,      // One uint64_t a window.
};

// Rabin-Karp hashes of every window. Refuses an empty window and a modulus outside [2, 2^63].
absl::StatusOr<StagePtr> MakePolynomialWindows(int32_t window_bytes, uint64_t base,
                                               uint64_t modulus);

}  // namespace warpstring
