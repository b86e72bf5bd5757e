#pragma once

// For steps on the CPU that look only at the characters above ASCII.

#include <cstdint>
#include <cstring>

#include "kernels/pipeline/step.h"
#include "kernels/unicode/utf8.h"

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

// Goes through the bytes that may start a character above ASCII, in one sweep over all rows. It
// takes them from a bitmap, since branching on each space between words costs more than the rest.
class LeadWalk {
 public:
  explicit LeadWalk(const HostRows& rows)
      : data_(rows.data()), offsets_(rows.offsets().data()), bytes_(rows.bytes()) {}

  // False at the end.
  bool Next() {
    while (leads_ == 0) {
      block_ += kBlockBytes;
      if (block_ >= bytes_) return false;
      leads_ = LeadsOfBlock(data_ + block_, bytes_ - block_);
    }
    at_ = block_ + LowestOne(leads_);
    leads_ &= leads_ - 1;
    while (at_ >= row_end_) row_end_ = offsets_[++row_ + 1];
    return true;
  }

  // DecodeUtf8, with short cuts for the leads that cannot be overlong.
  Utf8Sequence Decode() const {
    const uint8_t* text = data_ + at_;
    const int32_t left = row_end_ - at_;
    const uint32_t lead = text[0];
    if (lead >= 0xc2 && lead < 0xe0 && left >= 2) {
      const uint32_t last = text[1] ^ 0x80;
      if (last < 0x40) return {(lead & 0x1f) << 6 | last, 2};
    } else if (lead > 0xe0 && lead < 0xf0 && left >= 3) {
      const uint32_t middle = text[1] ^ 0x80;
      const uint32_t last = text[2] ^ 0x80;
      if ((middle | last) < 0x40) return {(lead & 0xf) << 12 | middle << 6 | last, 3};
    }
    return DecodeUtf8(text, left);
  }

  int32_t at() const { return at_; }
  int32_t row() const { return row_; }
  int32_t row_begin() const { return offsets_[row_]; }
  int32_t row_end() const { return row_end_; }

 private:
  static constexpr int32_t kBlockBytes = 64;

  static uint64_t LeadsOfBlock(const uint8_t* block, int32_t left) {
    constexpr uint64_t kTopBits = 0x8080808080808080;
    uint64_t words[kBlockBytes / 8] = {};
    if (left >= kBlockBytes) {
      std::memcpy(words, block, kBlockBytes);
    } else {
      std::memcpy(words, block, left);
    }
    uint64_t any = 0;
    for (const uint64_t word : words) any |= word;
    if ((any & kTopBits) == 0) return 0;
    uint64_t leads = 0;
    for (const uint64_t word : words) {
      // The product gathers the eight top bits in its top byte.
      leads =
          leads >> 8 | ((word & word << 1 & kTopBits) * 0x0002040810204081 & 0xff00000000000000);
    }
    return leads;
  }

  const uint8_t* data_;
  const int32_t* offsets_;
  int32_t bytes_;
  int32_t block_ = -kBlockBytes;
  uint64_t leads_ = 0;
  int32_t at_ = 0;
  int32_t row_ = -1;
  int32_t row_end_ = 0;
};

}  // namespace warpstring
