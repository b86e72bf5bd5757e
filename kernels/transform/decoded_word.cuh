#pragma once

#include <cstdint>

#include "kernels/pipeline/device_rows.h"

namespace warpstring {

// The eight bytes at `index` of a decoding step's output, whose rows `finder` knows. A row that
// kept its size is copied. In one that shrank, byte i is decode(the input's row, i).
template <typename Decode>
WS_DEVICE uint64_t DecodedWord(const DeviceRows& in, const RowFinder& finder, int32_t bytes,
                               int32_t index, Decode decode) {
  const int32_t begin = index * 8;
  const int32_t end = Min(begin + 8, bytes);
  uint64_t word = 0;
  finder.ForEachRowIn(begin, end, [&](int32_t row, int32_t row_begin, int32_t row_end) {
    const uint8_t* source = in.data + in.offsets[row];
    const bool kept = in.Size(row) == row_end - row_begin;
    for (int32_t at = Max(begin, row_begin); at < Min(end, row_end); ++at) {
      const uint32_t i = at - row_begin;
      const uint8_t byte = kept ? source[i] : decode(source, i);
      word |= uint64_t{byte} << (8 * (at - begin));
    }
  });
  return word;
}

}  // namespace warpstring
