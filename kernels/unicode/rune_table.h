#pragma once

// A word for each code point, in a table that the host and the device read alike. It starts with
// the place of each block of 64 code points. Blocks and other data follow in any order.

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/types/span.h"
#include "kernels/core/device_stream.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

inline constexpr uint32_t kRuneBlockSize = 64;

// It also takes Utf8Sequence's two values for what is no character, and gives 0 for them.
WS_HOST_DEVICE uint32_t LookUpRune(const uint32_t* table, uint32_t rune) {
  return table[table[rune / kRuneBlockSize] + rune % kRuneBlockSize];
}

class RuneTableBuilder {
 public:
  // All blocks start as one shared block of zeros.
  RuneTableBuilder() : words_(kBlocks, kBlocks) { words_.resize(kBlocks + kRuneBlockSize); }

  void Add(uint32_t rune, uint32_t bits) {
    const uint32_t block = rune / kRuneBlockSize;
    if (words_[block] == kBlocks) {
      words_[block] = words_.size();
      words_.resize(words_.size() + kRuneBlockSize);
    }
    words_[words_[block] + rune % kRuneBlockSize] |= bits;
  }

  void Add(const RuneSet& runes, uint32_t bits) {
    for (const RuneRange range : runes.ranges()) {
      for (uint32_t rune = range.first; rune <= range.last; ++rune) Add(rune, bits);
    }
  }

  uint32_t Get(uint32_t rune) const { return LookUpRune(words_.data(), rune); }

  // Stores `size`, and after it the words. Returns the place of the size, which is never 0.
  uint32_t Append(uint32_t size, absl::Span<const uint32_t> words) {
    const auto place = static_cast<uint32_t>(words_.size());
    words_.push_back(size);
    words_.insert(words_.end(), words.begin(), words.end());
    return place;
  }

  std::shared_ptr<const DeviceTable> Finish() && {
    words_.shrink_to_fit();
    return std::make_shared<const DeviceTable>(std::move(words_));
  }

 private:
  static constexpr uint32_t kBlocks = Utf8Sequence::kStray / kRuneBlockSize + 1;

  DeviceTable words_;
};

}  // namespace warpstring
