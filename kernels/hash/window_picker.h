#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/operation.h"
#include "kernels/hash/hash.h"
#include "kernels/hash/window_hash.h"

namespace warpstring {

// Takes a piece's windows in order on the CPU, and writes those that the filter keeps to its
// result, which is charged as it grows. Rows may only be added while the piece is live.
class WindowPicker {
 public:
  WindowPicker(const WindowFilter& filter, int32_t rows, Piece& piece)
      : filter_(filter), piece_(piece) {
    if (!piece.Charge(rows * int64_t{sizeof(uint32_t)})) return;
    row_offset_ = ResizeColumn<uint32_t>(piece.outcome.columns[kWindowRowOffsets], rows + 1);
  }

  // `windows` counts the skipped ones too.
  void BeginRow(int32_t windows) {
    last_run_ = windows - filter_.span;
    last_kept_ = -1;
  }

  void Add(int32_t position, uint64_t value) {
    if (filter_.span == 1) return KeepIf(value <= filter_.max_hash, {position, value});
    ++stretch_;
    const Window least =
        filter_.span <= kMaxBlock ? AddToBlock({position, value}) : AddToQueue({position, value});
    least_of_run_ = least;
    if (stretch_ >= filter_.span) KeepIf(least.position != last_kept_, least);
  }

  // For a skipped window.
  void EndStretch() {
    if (stretch_ == 0) return;
    KeepIf(stretch_ < filter_.span, least_of_run_);
    rising_.clear();
    least_ = 0;
    in_block_ = 0;
    stretch_ = 0;
  }

  void EndRow() {
    EndStretch();
    *++row_offset_ = flushed_ + waiting_;
  }

  // Comes last.
  void Flush() {
    if (piece_.Charge(waiting_ * WindowHashStage::kBytesPerWindow)) {
      Columns& columns = piece_.outcome.columns;
      columns[kWindowPositions].append(reinterpret_cast<const char*>(positions_.data()),
                                       waiting_ * sizeof(uint32_t));
      columns[kWindowValues].append(reinterpret_cast<const char*>(values_.data()),
                                    waiting_ * sizeof(uint64_t));
    }
    flushed_ += std::exchange(waiting_, 0);
  }

 private:
  // All threads share the budget behind a charge, so it is made for many windows together.
  static constexpr int32_t kMaxWaiting = 2048;
  static constexpr int32_t kMaxBlock = 256;

  struct Window {
    int32_t position;
    uint64_t value;

    // The lesser, or this one on a tie. Hashes are random, so it avoids a branch.
    Window Or(const Window& later) const {
      const int32_t take = -static_cast<int32_t>(later.value < value);
      return {position + ((later.position - position) & take), Min(value, later.value)};
    }
  };

  // A window that is not to be kept is overwritten by the next.
  void KeepIf(bool keep, const Window& window) {
    last_kept_ = window.position;
    positions_[waiting_] = window.position;
    values_[waiting_] = window.value;
    waiting_ += static_cast<int32_t>(keep);
    if (waiting_ == kMaxWaiting) Flush();
  }

  // These two return the least of the run that ends with the window, or of a shorter stretch.
  // The first cuts the stretch into blocks of a span: a run is the end of one and the start of the
  // next.
  Window AddToBlock(const Window& window) {
    least_in_block_ = in_block_ == 0 ? window : least_in_block_.Or(window);
    block_[in_block_++] = window;
    if (in_block_ < filter_.span) {
      return stretch_ < filter_.span ? least_in_block_ : block_[in_block_].Or(least_in_block_);
    }
    Window least = window;
    while (--in_block_ > 0) block_[in_block_] = least = block_[in_block_].Or(least);
    return least_in_block_;
  }

  // Slower, but as a rule it holds far fewer windows than a span.
  Window AddToQueue(const Window& window) {
    while (rising_.size() > least_ && rising_.back().value > window.value) rising_.pop_back();
    // A window that is in the row's last run hides the later ones for good.
    if (rising_.size() == least_ || rising_.back().position < last_run_) rising_.push_back(window);
    if (rising_[least_].position <= window.position - filter_.span) ++least_;
    if (2 * least_ > rising_.size()) {
      rising_.erase(rising_.begin(), rising_.begin() + std::exchange(least_, 0));
    }
    return rising_[least_];
  }

  const WindowFilter filter_;
  Piece& piece_;
  // From least_ on: the windows that may yet be the least of a run. None is below the one before.
  std::vector<Window> rising_;
  size_t least_ = 0;
  // Before in_block_: this block's windows. From there on: the least of the last block's remainder.
  std::array<Window, kMaxBlock> block_ = {};
  int32_t in_block_ = 0;
  Window least_in_block_ = {};
  Window least_of_run_ = {};
  int32_t stretch_ = 0;
  int32_t last_run_ = 0;  // Where it starts.
  int32_t last_kept_ = -1;
  uint32_t* row_offset_ = nullptr;
  int32_t flushed_ = 0;
  int32_t waiting_ = 0;
  std::array<uint32_t, kMaxWaiting> positions_;
  std::array<uint64_t, kMaxWaiting> values_;
};

}  // namespace warpstring
