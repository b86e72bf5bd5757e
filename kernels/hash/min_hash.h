#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

inline constexpr int32_t kDefaultShingleCharacters = 24;
inline constexpr int32_t kDefaultShingleWords = 5;
inline constexpr int32_t kDefaultMinHashCount = 260;
inline constexpr uint32_t kDefaultMinHashSeed = 42;

inline constexpr int32_t kMaxShingleSize = 1024;
inline constexpr int32_t kMaxMinHashCount = 16384;
// The most for a row's bytes times (hash_count + 4 * shingle_size), which is about its cost.
inline constexpr int64_t kMaxMinHashRowWork = int64_t{1} << 35;

// As in the request: a size or count of 0 means the default.
struct MinHashOptions {
  int32_t shingle_size = 0;
  int32_t hash_count = 0;
  uint32_t seed = kDefaultMinHashSeed;
  std::vector<uint32_t> a;
  std::vector<uint32_t> b;
  bool words = false;
  int32_t band_size = 0;
};

enum MinHashColumn : uint8_t {
  kMinHashValues,  // ValuesPerRow for each row: uint64_t with a band_size, or else uint32_t.
};

// For options that MakeMinHash accepts.
inline int32_t ValuesPerRow(const MinHashOptions& options) {
  const int32_t count = !options.a.empty()        ? static_cast<int32_t>(options.a.size())
                        : options.hash_count != 0 ? options.hash_count
                                                  : kDefaultMinHashCount;
  return options.band_size > 0 ? count / options.band_size : count;
}

// Refuses negative numbers, those past the limits above, and counts that do not agree.
absl::StatusOr<StagePtr> MakeMinHash(const MinHashOptions& options);

}  // namespace warpstring
