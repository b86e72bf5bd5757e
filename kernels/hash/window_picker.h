#pragma once

#include <array>
#include <cstdint>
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
    if (filter_.span == 1) {
      if (value <= filter_.max_hash) Keep({position, value});
      return;
    }
    while (rising_.size() > least_ && rising_.back().value > value) rising_.pop_back();
    // A window that is in the row's last run hides the later ones for good.
    if (rising_.size() == least_ || rising_.back().position < last_run_) {
      rising_.push_back({position, value});
    }
    if (++stretch_ < filter_.span) return;
    if (rising_[least_].position <= position - filter_.span) DropLeast();
    if (rising_[least_].position != last_kept_) Keep(rising_[least_]);
  }

  // For a skipped window.
  void EndStretch() {
    if (stretch_ > 0 && stretch_ < filter_.span) Keep(rising_[least_]);
    rising_.clear();
    least_ = 0;
    stretch_ = 0;
  }

  void EndRow() {
    EndStretch();
    *++row_offset_ = kept_;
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
    waiting_ = 0;
  }

 private:
  // All threads share the budget behind a charge, so it is made for many windows together.
  static constexpr int32_t kMaxWaiting = 2048;

  struct Window {
    int32_t position;
    uint64_t value;
  };

  void Keep(const Window& window) {
    last_kept_ = window.position;
    positions_[waiting_] = window.position;
    values_[waiting_] = window.value;
    ++kept_;
    if (++waiting_ == kMaxWaiting) Flush();
  }

  void DropLeast() {
    if (2 * ++least_ < rising_.size()) return;
    rising_.erase(rising_.begin(), rising_.begin() + least_);
    least_ = 0;
  }

  const WindowFilter filter_;
  Piece& piece_;
  // From least_ on: the windows that may yet be the least of a run. None is below the one before.
  std::vector<Window> rising_;
  size_t least_ = 0;
  int32_t stretch_ = 0;
  int32_t last_run_ = 0;  // Where it starts.
  int32_t last_kept_ = -1;
  uint32_t* row_offset_ = nullptr;
  uint32_t kept_ = 0;
  int32_t waiting_ = 0;
  std::array<uint32_t, kMaxWaiting> positions_;
  std::array<uint64_t, kMaxWaiting> values_;
};

}  // namespace warpstring
