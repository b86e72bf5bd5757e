#pragma once

#include <cstdint>

#include "kernels/device/bit_window.cuh"
#include "kernels/pipeline/device_rows.h"

namespace warpstring {

// The vector at `begin` if the bytes of each row were in reverse order. Bytes past the data are 0.
WS_DEVICE Vector MirroredVector(const DeviceRows& rows, const RowFinder& finder, int32_t begin) {
  const int32_t end = begin + Vector::kBytes;
  BitWindow window = {};  // In the input's order, so the first row's part comes last.
  const auto take = [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
    const int64_t source = row_begin - end + row_end;
    window.Take(BitWindow::Load(rows.data, rows.bytes, 8 * source), 8 * Max(end - row_end, 0),
                8 * (end - Max(row_begin, begin)));
  };
  finder.ForEachRowIn(begin, Min(end, rows.bytes), take);
  return {{window.words[3], window.words[2], window.words[1], window.words[0]}};
}

}  // namespace warpstring
