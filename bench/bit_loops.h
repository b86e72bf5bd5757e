#pragma once

#include <cstdint>

namespace warpstring::bench {

// A local bit vector's loops. Each word has its first bit on top, the words are aligned to 64
// bytes, and a spare one lies on either side. No range is empty.
struct BitLoops {
  void (*move)(uint64_t* words, int64_t start, int64_t count, int64_t delta);
  int64_t (*count_ones)(const uint64_t* words, int64_t start, int64_t count);
};

extern const BitLoops kBaselineBitLoops;
extern const BitLoops kAvx2BitLoops;
extern const BitLoops kAvx512BitLoops;  // With VBMI2 and VPOPCNTDQ.

}  // namespace warpstring::bench
