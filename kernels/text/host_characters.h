#pragma once

// For steps on the CPU that look only at the characters above ASCII.

#include <cstdint>
#include <cstring>

#include "kernels/pipeline/step.h"

namespace warpstring {

// Tells long work when to stop, without asking at every character.
class WantedPoll {
 public:
  explicit WantedPoll(const StepRun& run) : piece_(run.piece()) {}

  bool WantedAt(int32_t position) {
    if (position < next_) return true;
    next_ = position + kEveryBytes;
    return piece_.wanted();
  }

 private:
  static constexpr int32_t kEveryBytes = 64 << 10;

  const Piece& piece_;
  int32_t next_ = 0;
};

// Goes through the bytes above ASCII of all rows in one sweep, and knows the row of each.
class NonAsciiWalk {
 public:
  explicit NonAsciiWalk(const HostRows& rows)
      : data_(rows.data()), offsets_(rows.offsets().data()), bytes_(rows.bytes()) {}

  // Moves `at` on to the first such byte that is not before it. False if there is none.
  bool Find(int32_t& at) {
    if (at < bytes_ && data_[at] < 0x80) {
      for (uint64_t words[2]; at <= bytes_ - 16; at += 16) {
        std::memcpy(words, data_ + at, sizeof(words));
        if (((words[0] | words[1]) & 0x8080808080808080) != 0) break;
      }
      while (at < bytes_ && data_[at] < 0x80) ++at;
    }
    if (at >= bytes_) return false;
    while (at >= row_end_) row_end_ = offsets_[++row_ + 1];
    return true;
  }

  int32_t row() const { return row_; }
  int32_t row_begin() const { return offsets_[row_]; }
  int32_t row_end() const { return row_end_; }

 private:
  const uint8_t* data_;
  const int32_t* offsets_;
  int32_t bytes_;
  int32_t row_ = -1;
  int32_t row_end_ = 0;
};

}  // namespace warpstring
