#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// MurmurHash3_x86_32 of `bytes`, which has size, Read8(at) and a little-endian Read32(at).
template <typename Bytes>
WS_HOST_DEVICE uint32_t Murmur3(const Bytes& bytes, uint32_t seed) {
  const auto scramble = [](uint32_t block) {
    return RotateLeft(block * 0xcc9e2d51U, 15) * 0x1b873593U;
  };
  uint32_t hash = seed;
  int32_t at = 0;
  for (; at + 4 <= bytes.size; at += 4) {
    hash = RotateLeft(hash ^ scramble(bytes.Read32(at)), 13) * 5 + 0xe6546b64U;
  }
  uint32_t tail = 0;
  for (int shift = 0; at < bytes.size; ++at, shift += 8) tail |= bytes.Read8(at) << shift;
  hash ^= scramble(tail) ^ static_cast<uint32_t>(bytes.size);
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

}  // namespace warpstring
