#pragma once

#include <cstdint>
#include <vector>

#include "kernels/pipeline/device_batch.h"

namespace warpstring {

// Tells a kernel where the output items of a row go.
struct OutputMap {
  static constexpr int64_t kDropped = -1;

  struct Target {
    int64_t skipped;       // Subtract this from an item's index in the batch.
    int32_t row_in_piece;  // The row's number as its piece counts.

    WS_HOST_DEVICE bool dropped() const { return skipped == kDropped; }
  };

  PieceFinder pieces;
  const int64_t* skipped;

  WS_HOST_DEVICE Target ForRow(int32_t row) const {
    const int32_t piece = pieces.PieceOf(row);
    return {skipped[piece], row - pieces.first_rows[piece]};
  }
};

// Lays out output whose size has been counted but that is not yet allocated. A piece that has
// failed or whose reply has no room gets no space, so it costs its neighbours nothing.
class OutputPlan {
 public:
  // Piece p has the items from starts[p] to starts[p + 1]. Charges each piece `item_bytes` for
  // each.
  OutputPlan(DeviceBatch& batch, const std::vector<int64_t>& starts, int64_t item_bytes);

  const OutputMap& map() const { return map_; }
  // How many items have got space.
  int64_t size() const { return kept_starts_.back(); }
  // Where each piece starts among those, and then their end.
  const std::vector<int64_t>& starts() const { return kept_starts_; }

  template <typename T>
  T* Allocate() const {
    return batch_.workspace().Allocate<T>(kept_starts_.back());
  }

  template <typename T>
  void DownloadAsync(const T* items, int column) const {
    batch_.DownloadRangesAsync(items, kept_starts_, column);
  }

 private:
  DeviceBatch& batch_;
  std::vector<int64_t> kept_starts_;
  OutputMap map_;
};

}  // namespace warpstring
