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
};

// hash_loops.cc, compiled for each width of vector. The last two exist only on x86-64.
extern const HashLoops kBaselineLoops;
extern const HashLoops kAvx2Loops;
extern const HashLoops kAvx512Loops;

}  // namespace warpstring::bench
