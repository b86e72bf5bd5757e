#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// Reads a padded device buffer from any position on, with one aligned load for each vector.
class VectorReader {
 public:
  WS_HOST_DEVICE VectorReader(const uint8_t* buffer, int32_t begin)
      : ahead_(LoadAligned<Vector>(buffer, begin >> 4)),
        buffer_(buffer),
        index_(begin >> 4),
        skew_(begin & 15) {}

  WS_HOST_DEVICE Vector Next() {
    const Vector low = ahead_;
    ahead_ = LoadAligned<Vector>(buffer_, ++index_);
    uint32_t words[] = {low.words[0],    low.words[1],    low.words[2],    low.words[3],
                        ahead_.words[0], ahead_.words[1], ahead_.words[2], ahead_.words[3]};
    // An index that is only known at run time would move the words out of the registers.
    WS_UNROLL
    for (int i = 0; i < 6; ++i) words[i] = (skew_ & 8) != 0 ? words[i + 2] : words[i];
    WS_UNROLL
    for (int i = 0; i < 5; ++i) words[i] = (skew_ & 4) != 0 ? words[i + 1] : words[i];
    Vector joined;
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) {
      joined.words[i] = (uint64_t{words[i + 1]} << 32 | words[i]) >> ((skew_ & 3) * 8);
    }
    return joined;
  }

  // The next 0 to 15 bytes, and zeros after them.
  WS_HOST_DEVICE Vector Last(int32_t bytes) {
    Vector last = Next();
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) last.words[i] &= OnesAfter(32 * (i + 1) - 8 * bytes);
    return last;
  }

 private:
  Vector ahead_;
  const uint8_t* buffer_;
  int32_t index_;
  int32_t skew_;
};

// One row of a padded device buffer. A GPU cannot load a word across its natural boundary, so each
// read joins two aligned ones. HostBytes is its counterpart.
struct DeviceBytes {
  const uint8_t* buffer;
  int32_t begin;
  int32_t size;

  WS_HOST_DEVICE uint32_t Read8(int32_t at) const { return buffer[begin + at]; }
  WS_HOST_DEVICE uint32_t Read32(int32_t at) const {
    return ReadWord<uint32_t>(buffer, begin + at);
  }
  WS_HOST_DEVICE uint64_t Read64(int32_t at) const {
    return ReadWord<uint64_t>(buffer, begin + at);
  }

  // Visits each whole vector, and returns the remaining bytes with zeros after them.
  template <typename Visit>
  WS_HOST_DEVICE Vector ForEachVector(Visit visit) const {
    // The threads of a warp read lines far apart, which the cache may not keep until the next turn.
    constexpr int kAtOnce = 4;
    VectorReader reader(buffer, begin);
    int32_t left = size;
    for (; left >= kAtOnce * Vector::kBytes; left -= kAtOnce * Vector::kBytes) {
      const Vector vectors[kAtOnce] = {reader.Next(), reader.Next(), reader.Next(), reader.Next()};
      WS_UNROLL
      for (int i = 0; i < kAtOnce; ++i) visit(vectors[i]);
    }
    for (; left >= Vector::kBytes; left -= Vector::kBytes) visit(reader.Next());
    return reader.Last(left);
  }

  // The same for words of 32 bits.
  template <typename Visit>
  WS_HOST_DEVICE uint32_t ForEachWord(Visit visit) const {
    const Vector last = ForEachVector([&](const Vector& vector) {
      WS_UNROLL
      for (int i = 0; i < Vector::kWords; ++i) visit(vector.words[i]);
    });
    uint32_t rest = last.words[0];
    WS_UNROLL
    for (int i = 1; i < Vector::kWords; ++i) {
      if (4 * i <= (size & 15)) {
        visit(rest);
        rest = last.words[i];
      }
    }
    return rest;
  }

  // Reads the aligned word after the first as well, whether or not it is needed.
  template <typename Word>
  WS_HOST_DEVICE static Word ReadWord(const void* aligned, uint32_t position) {
    const uint32_t index = position / sizeof(Word);
    const uint32_t shift = position % sizeof(Word) * 8;
    return LoadAligned<Word>(aligned, index) >> shift | LoadAligned<Word>(aligned, index + 1)
                                                            << 1 << (sizeof(Word) * 8 - 1 - shift);
  }
};

}  // namespace warpstring
