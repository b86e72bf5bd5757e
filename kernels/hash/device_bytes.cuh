#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// One row of a padded device buffer. A GPU cannot load a word across its natural boundary, so each
// read joins two aligned ones.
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
