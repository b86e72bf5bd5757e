#pragma once

#include <cstdint>

#include "kernels/device/launch.cuh"
#include "kernels/pipeline/device_rows.h"

namespace warpstring {

// Where a step's kernel reports bad rows. Each piece keeps its lowest row, at its earliest step.
struct FaultSink {
  static constexpr uint64_t kNone = ~uint64_t{0};

  uint64_t* lowest;  // For each piece: the row, the step and the cause, in 32, 24 and 8 bits.
  PieceFinder pieces;
  uint32_t step;

  WS_DEVICE void Report(int32_t row, uint8_t cause) const {
    AtomicMin(lowest + pieces.PieceOf(row), static_cast<uint64_t>(row) << 32 | step << 8 | cause);
  }
};

}  // namespace warpstring
