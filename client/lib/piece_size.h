#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace warpstring::client {

// The weight of a piece that a server takes, learnt from its refusals. It grows back, because a
// refusal may have been due to a few odd rows, but ever more rarely while that keeps failing.
// Thread-safe.
class PieceSize {
 public:
  explicit PieceSize(int64_t most) : most_(most), size_(most) {}

  int64_t get() const { return size_; }

  // A piece was too large, and one of `smaller` is to be tried.
  void Shrink(int64_t smaller);
  void NoteSuccess(int64_t weight);

 private:
  static constexpr int kLeastPatience = 16;
  static constexpr int kMostPatience = 4096;

  const int64_t most_;
  std::mutex mutex_;  // Guards all changes below.
  std::atomic<int64_t> size_;
  int patience_ = kLeastPatience;  // The successes that it takes to double the size.
  int successes_ = 0;
  bool has_just_grown_ = false;
};

}  // namespace warpstring::client
