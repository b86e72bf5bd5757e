#pragma once

#include <cstdint>

#include "kernels/device/launch.cuh"
#include "kernels/hash/row_hash.h"
#include "kernels/pipeline/device_batch.h"

namespace warpstring {

// Gives the CPU the pieces in which a kernel meets more than kMaxDeviceHashRowBytes to hash as one.
class Handover {
 public:
  // It may only be asked for if it is `possible`, and costs nothing otherwise.
  Handover(DeviceBatch& batch, bool possible) {
    if (!possible) return;
    pieces_ = batch.piece_finder();
    flags_ = batch.workspace().AllocateFilled<uint32_t>(pieces_.count, 0);
  }

  WS_DEVICE void Ask(int32_t row) const { AtomicOr(flags_ + pieces_.PieceOf(row), 1); }

  // In place of batch.Finish().
  void Finish(DeviceBatch& batch) const {
    Column flags;
    batch.workspace().DownloadAsync(flags_, 0, pieces_.count, flags);
    batch.Finish();
    Apply(Values<uint32_t>(flags), batch);
  }

  // For a step. Waits, if a handover was possible.
  void Settle(DeviceBatch& batch) const {
    if (flags_ != nullptr) Apply(batch.workspace().Read(flags_, 0, pieces_.count), batch);
  }

 private:
  static void Apply(absl::Span<const uint32_t> flags, DeviceBatch& batch) {
    for (size_t p = 0; p < flags.size(); ++p) {
      Piece& piece = *batch.pieces()[p];
      if (flags[p] != 0 && piece.live()) piece.outcome.fallback_reason = "long_row";
    }
  }

  PieceFinder pieces_;
  uint32_t* flags_ = nullptr;
};

}  // namespace warpstring
