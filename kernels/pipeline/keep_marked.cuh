#pragma once

#include <cstdint>

#include "kernels/device/launch.cuh"
#include "kernels/device/ranked_bits.cuh"
#include "kernels/pipeline/device_batch.h"

namespace warpstring {

// Leaves only the marked bytes in the rows, each as change(position, byte). Waits.
template <typename Change>
void KeepMarkedBytes(DeviceBatch& batch, const RankedBits& kept, Change change) {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  uint8_t* out = batch.AllocateData(rows.bytes);
  // With only four bytes a thread, each store of a warp falls into few sectors.
  ForEachAsync(
      DivideUp(rows.bytes, 4),
      [=] WS_KERNEL(int32_t index) {
        const auto word = LoadAligned<uint32_t>(rows.data, index);
        const uint32_t marks = kept.From(4 * index);
        uint8_t* target = out + kept.Rank(4 * index);
        WS_UNROLL
        for (int i = 0; i < 4; ++i) {
          if ((marks >> i & 1) != 0) *target++ = change(4 * index + i, word >> (8 * i) & 0xff);
        }
      },
      workspace);
  auto* offsets = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      rows.count + 1, [=] WS_KERNEL(int32_t row) { offsets[row] = kept.Rank(rows.offsets[row]); },
      workspace);
  batch.SetOffsets(offsets, batch.ReadAtPieces(offsets));
  batch.CommitData();
}

}  // namespace warpstring
