#pragma once

#include <cstddef>
#include <cstdint>

namespace warpstring {

// XXH3 of more than 240 bytes, where it uses vectors. `secret` is the 192 bytes that xxHash derives
// from the seed, or null for seed 0, whose secret the compiler lays out so that no load straddles
// cache lines. These two exist only on x86-64, and need a CPU that has their instructions.
uint64_t LongXxh3Avx2(const void* data, size_t size, const void* secret);
uint64_t LongXxh3Avx512(const void* data, size_t size, const void* secret);

}  // namespace warpstring
