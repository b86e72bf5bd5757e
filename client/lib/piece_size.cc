#include "client/lib/piece_size.h"

#include <algorithm>
#include <utility>

namespace warpstring::client {

void PieceSize::Shrink(int64_t smaller) {
  const std::scoped_lock lock(mutex_);
  if (smaller >= size_) return;
  size_ = std::max<int64_t>(smaller, 1);
  successes_ = 0;
  if (std::exchange(has_just_grown_, false)) patience_ = std::min(4 * patience_, kMostPatience);
}

void PieceSize::NoteSuccess(int64_t weight) {
  if (size_ == most_) return;
  const std::scoped_lock lock(mutex_);
  // A piece that is small anyway says nothing about the limit.
  if (2 * weight <= size_ || ++successes_ < patience_) return;
  size_ = std::min(2 * size_, most_);
  successes_ = 0;
  if (std::exchange(has_just_grown_, true)) patience_ = kLeastPatience;
}

}  // namespace warpstring::client
