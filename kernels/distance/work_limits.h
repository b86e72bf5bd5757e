#pragma once

#include <cstdint>

namespace warpstring {

// Work is counted in cells of the distance matrix: for each pair of rows, the product of their
// lengths in bytes. A row counts as at least kMinRowCells long, since no pair is free.
inline constexpr int64_t kMinRowCells = 32;

struct DistanceLimits {
  static constexpr int64_t kMostCells = 1'000'000'000'000'000'000;

  int64_t max_cells = 50'000'000'000'000;
  // One row's work is not shared between lanes, so this bounds how long one is held.
  int64_t max_row_cells = 100'000'000'000;
};

}  // namespace warpstring
