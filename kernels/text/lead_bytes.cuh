#pragma once

#include <cstdint>

#include "kernels/device/ranked_bits.cuh"
#include "kernels/pipeline/device_rows.h"

namespace warpstring {

// The continuation bytes of the characters that start at `leads`, which is a mask of `bytes` like
// the result. size(at, left) gives such a character's size, or 0 or 1 to pass it over; `left` keeps
// it within its row. `end` is where the word of marks ends.
template <typename Size>
WS_DEVICE uint64_t ContinuationsOf(uint64_t leads, const ByteSurroundings& bytes, int32_t end,
                                   const uint8_t* data, const RowFinder& finder, Size size) {
  uint64_t found = 0;
  if (leads == 0) return found;
  const auto visit = [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
    uint64_t rest = leads & bytes.Between(row_begin, Min(row_end, end));
    for (; rest != 0; rest &= rest - 1) {
      const int bit = LowestOne(rest);
      const int32_t at = bytes.origin + bit;
      found |= uint64_t{((1U << size(data + at, row_end - at)) - 1) & ~1U} << bit;
    }
  };
  finder.ForEachRowIn(bytes.origin + ByteSurroundings::kMargin, end, visit);
  return found;
}

}  // namespace warpstring
