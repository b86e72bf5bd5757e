#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

enum class HashAlgorithm : uint8_t {
  kXxh3,
  kXxh64,
  kMurmur3,
  kMurmur3x128,
  kSparkMurmur3,
  kCrc32c,
  kMd5,
  kSha256,
  kHmacSha256,
};

// 0 for the algorithms whose result is a number.
constexpr int32_t DigestBytes(HashAlgorithm algorithm) {
  if (algorithm == HashAlgorithm::kMurmur3x128 || algorithm == HashAlgorithm::kMd5) return 16;
  return algorithm == HashAlgorithm::kSha256 || algorithm == HashAlgorithm::kHmacSha256 ? 32 : 0;
}

enum HashColumn : uint8_t {
  kHashValues,  // For each row, a digest if the algorithm has one, or else one uint64_t.
};

// Refuses a seed or a key that the algorithm cannot use, and HMAC without a key.
absl::StatusOr<StagePtr> MakeRowHash(HashAlgorithm algorithm, uint64_t seed,
                                     std::string_view key = {});

inline constexpr uint64_t kDefaultPolynomialBase = 257;
inline constexpr uint64_t kDefaultPolynomialModulus = (uint64_t{1} << 61) - 1;
inline constexpr uint32_t kDefaultDnaSeed = 42;
inline constexpr int32_t kMaxDnaWindowBytes = 1024;
// Each k-mer is hashed whole, so a row's bytes times the window's may be at most this.
inline constexpr int64_t kMaxDnaRowWork = int64_t{1} << 34;

enum WindowColumn : uint8_t {
  kWindowRowOffsets,  // rows + 1 uint32_t values, from 0.
  kWindowPositions,   // One uint32_t a window.
  kWindowValues,      // One uint64_t a window.
};

// Which windows to keep: all, unless one of the two is set. It must then be at least 1.
struct WindowSelection {
  std::optional<int32_t> minimizer_span;
  std::optional<int64_t> scaled;
};

// Rabin-Karp hashes. Refuses an empty window and a modulus outside [2, 2^63].
absl::StatusOr<StagePtr> MakePolynomialWindows(int32_t window_bytes, uint64_t base,
                                               uint64_t modulus,
                                               const WindowSelection& selection = {});

// sourmash's hashes of k-mers. Refuses an empty window and one over kMaxDnaWindowBytes.
absl::StatusOr<StagePtr> MakeDnaWindows(int32_t window_bytes, uint32_t seed,
                                        const WindowSelection& selection = {});

}  // namespace warpstring
