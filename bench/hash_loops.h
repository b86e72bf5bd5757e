#pragma once

#include <cstddef>
#include <cstdint>

namespace warpstring::bench {

// Hashes each row, with the seed 0, and returns their number. Rows have `row_bytes`, or are lines
// if that is 0.
using HashLoop = size_t (*)(const char* text, size_t bytes, size_t row_bytes, uint64_t* values);

struct HashLoops {
  HashLoop xxh3;
  HashLoop xxh64;
  HashLoop murmur3;
  HashLoop crc32c;
  // These give several words for a row. They only add them up, as `warpstring bench` does, in
  // values[0], and return the number of hashes.
  HashLoop md5;
  HashLoop sha256;
  HashLoop hmac;
  HashLoop minimizers;  // Of DNA, with windows of 21 and a span of 11.
  HashLoop min_hash;    // With the defaults, in bands of 13.
};

inline constexpr char kHmacKey[] = "benchmark";

struct MinHashDefaults {
  static constexpr int kValues = 260;
  static constexpr int kPadded = 272;  // Whole vectors.

  alignas(64) uint32_t a[kPadded];
  alignas(64) uint32_t b[kPadded];
};
extern const MinHashDefaults kMinHashDefaults;

// hash_loops.cc, compiled for each width of vector. The last two exist only on x86-64.
extern const HashLoops kBaselineLoops;
extern const HashLoops kAvx2Loops;
extern const HashLoops kAvx512Loops;

}  // namespace warpstring::bench
