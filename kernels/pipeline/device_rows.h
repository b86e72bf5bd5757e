#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// The rows of a whole batch on the device, back to back, with count + 1 offsets from 0.
struct DeviceRows {
  const uint8_t* data = nullptr;
  const int32_t* offsets = nullptr;
  int32_t count = 0;
  int32_t bytes = 0;

  WS_HOST_DEVICE int32_t Size(int32_t row) const { return offsets[row + 1] - offsets[row]; }
  // How many vectors cover the data.
  WS_HOST_DEVICE int32_t vectors() const { return DivideUp(bytes, Vector::kBytes); }
};

// Finds the rows at a byte position, so that kernels can divide their work by bytes.
struct RowFinder {
  const int32_t* offsets = nullptr;
  // The row at the start of each tile, and then the last row. A search stays between two of them.
  const int32_t* tile_rows = nullptr;
  int tile_shift = 0;

  // `position` is within the data.
  WS_HOST_DEVICE int32_t RowAt(int32_t position) const {
    const int32_t tile = position >> tile_shift;
    return LastNotAbove(offsets, tile_rows[tile], tile_rows[tile + 1], position);
  }

  // Calls visit(row, row_begin, row_end) for each row with a byte in [begin, end), which is not
  // empty and is within the data.
  template <typename Visit>
  WS_HOST_DEVICE void ForEachRowIn(int32_t begin, int32_t end, Visit visit) const {
    int32_t row = RowAt(begin);
    int32_t row_begin = offsets[row];
    int32_t row_end = offsets[row + 1];
    while (true) {
      visit(row, row_begin, row_end);
      if (row_end >= end) return;
      row_begin = row_end;
      row_end = offsets[++row + 1];
      if (row_end == row_begin) {  // There may be millions of empty rows here.
        row = RowAt(row_begin);
        row_end = offsets[row + 1];
      }
    }
  }
};

// Which rows of a batch belong to which piece.
struct PieceFinder {
  const int32_t* first_rows = nullptr;  // count + 1 values.
  int32_t count = 0;

  WS_HOST_DEVICE int32_t PieceOf(int32_t row) const {
    return LastNotAbove(first_rows, 0, count - 1, row);
  }
};

}  // namespace warpstring
