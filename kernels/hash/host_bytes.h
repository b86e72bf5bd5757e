#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "kernels/device/portable.h"

namespace warpstring {

// One row on the CPU, for the hashes that also take DeviceBytes. It reads nothing outside the row.
struct HostBytes {
  const uint8_t* data;
  int32_t size;

  template <typename T>
  T Read(int32_t at) const {
    T value;
    std::memcpy(&value, data + at, sizeof(value));
    return value;
  }

  uint32_t Read32(int32_t at) const { return Read<uint32_t>(at); }

  template <typename Visit>
  Vector ForEachVector(Visit visit) const {
    int32_t at = 0;
    for (; at + Vector::kBytes <= size; at += Vector::kBytes) visit(Read<Vector>(at));
    __uint128_t rest = 0;
    if (at == 0) {
      for (int32_t i = size - 1; i >= 0; --i) rest = rest << 8 | data[i];
    } else if (at < size) {
      rest = Read<__uint128_t>(size - Vector::kBytes) >> (8 * (at + Vector::kBytes - size));
    }
    return std::bit_cast<Vector>(rest);
  }

  template <typename Visit>
  uint32_t ForEachWord(Visit visit) const {
    int32_t at = 0;
    for (; at + 4 <= size; at += 4) visit(Read32(at));
    uint32_t rest = 0;
    for (int shift = 0; at < size; ++at, shift += 8) rest |= uint32_t{data[at]} << shift;
    return rest;
  }
};

}  // namespace warpstring
