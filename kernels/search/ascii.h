#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/device/portable.h"

namespace warpstring {

// The first position in [at, end) whose byte is not ASCII, or `end`.
inline int32_t SkipAscii(const uint8_t* data, int32_t at, int32_t end) {
  for (uint64_t words[2]; end - at >= 16; at += 16) {
    std::memcpy(words, data + at, sizeof(words));
    if (((words[0] | words[1]) & 0x8080808080808080) != 0) break;
  }
  while (at < end && data[at] < 0x80) ++at;
  return at;
}

// Whether the 32 bytes of a group of a batch's data are ASCII. Padding may make the last seem not.
WS_HOST_DEVICE bool IsAsciiGroup(const uint8_t* data, int32_t group) {
  const auto low = LoadAligned<Vector>(data, 2 * group);
  const auto high = LoadAligned<Vector>(data, 2 * group + 1);
  uint32_t all = 0;
  WS_UNROLL
  for (int i = 0; i < Vector::kWords; ++i) all |= low.words[i] | high.words[i];
  return (all & 0x80808080) == 0;
}

}  // namespace warpstring
