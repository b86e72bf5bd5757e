#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace warpstring {

// MinHash's two inner loops on the CPU, for one width of vector.
struct MinHashLoops {
  static constexpr int32_t kMaxLanes = 16;
  static constexpr int32_t kShinglesAtOnce = 4 * kMaxLanes;

  // Lowers each least[j] to the least a[j] * hash + b[j]. The three arrays have room for `values`
  // rounded up to kMaxLanes.
  void (*lower)(absl::Span<const uint32_t> hashes, const uint32_t* a, const uint32_t* b,
                int32_t values, uint32_t* least);

  // The hashes, in any order, of the shingles of `size` bytes that start at the first
  // kShinglesAtOnce bytes of `text`. It reads up to three bytes past the last.
  void (*hash_shingles)(const uint8_t* text, int32_t size, uint32_t seed, uint32_t* hashes);
};

// Those that this CPU can run, the widest first.
absl::Span<const MinHashLoops> SupportedMinHashLoops();

}  // namespace warpstring
