#pragma once

#include <cstdint>
#include <utility>

#include "absl/types/span.h"
#include "kernels/pipeline/host_rows.h"

namespace warpstring {

// Replaces each row by what write(row, out) puts at `out`, within `capacity` bytes for all rows.
// It returns the end of what it wrote, or null to drop that row and all later ones.
template <typename Write>
void RewriteEachRow(HostRows& rows, int64_t capacity, Write write) {
  Column data;
  auto* const first = ResizeColumn<uint8_t>(data, capacity);
  uint8_t* out = first;
  const uint8_t* const in = rows.data();
  const absl::Span<int32_t> offsets = rows.mutable_offsets();
  const int32_t count = rows.count();
  int32_t begin = 0;
  for (int32_t row = 0; row < count; ++row) {
    const int32_t end = offsets[row + 1];
    out = write(absl::MakeConstSpan(in + begin, in + end), out);
    if (out == nullptr) {
      rows.KeepFirst(row);
      break;
    }
    offsets[row + 1] = static_cast<int32_t>(out - first);
    begin = end;
  }
  // A reply holds on to the buffer, but is charged only for the rows.
  data.resize(rows.bytes());
  if (rows.bytes() < capacity / 2) data.shrink_to_fit();
  rows.SetData(std::move(data));
}

}  // namespace warpstring
