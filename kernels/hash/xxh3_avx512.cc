// Built with wider instructions than the rest. So it includes nothing whose inline functions the
// linker could share with other files; xxHash's are static.

#include "kernels/hash/xxh3_wide.h"

#ifndef __clang__  // GCC 12 warns of its own AVX-512 intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace warpstring {

[[gnu::flatten]] uint64_t LongXxh3Avx512(const void* data, size_t size, const void* secret) {
  if (secret == nullptr) return XXH3_64bits(data, size);
  return XXH3_64bits_withSecret(data, size, secret, XXH3_SECRET_DEFAULT_SIZE);
}

}  // namespace warpstring
