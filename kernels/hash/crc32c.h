#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/hash/host_bytes.h"

namespace warpstring {

// CRC-32C by look-ups of five bits. Each table then fills one cache line of a GPU, so a warp reads
// it in one go whatever its threads ask for.
struct Crc32cTables {
  static constexpr int kBits = 5;
  static constexpr int kTables = 7;

  uint32_t values[kTables][1 << kBits] = {};

  constexpr Crc32cTables() {
    for (int table = 0; table < kTables; ++table) {
      for (uint32_t index = 0; index < 1 << kBits; ++index) {
        uint32_t crc = index << (table * kBits);
        for (int bit = 0; bit < 32; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78U;
        values[table][index] = crc;
      }
    }
  }

  // Moves a remainder on by four bytes.
  WS_HOST_DEVICE uint32_t Advance(uint32_t crc) const {
    uint32_t next = 0;
    WS_UNROLL
    for (int table = 0; table < kTables; ++table) {
      next ^= values[table][crc >> (table * kBits) & ((1 << kBits) - 1)];
    }
    return next;
  }

  template <typename Bytes>
  WS_HOST_DEVICE uint32_t Of(const Bytes& bytes) const {
    uint32_t crc = ~0U;
    const uint32_t rest = bytes.ForEachWord([&](uint32_t word) { crc = Advance(crc ^ word); });
    const int bits = (bytes.size & 3) * 8;
    return ~(bits == 0 ? crc : Advance((crc ^ rest) << (32 - bits)) ^ crc >> bits);
  }
};

inline constexpr Crc32cTables kCrc32cTables;

// With the CPU's own instruction, where it has one. That is slow to give a result but quick to
// start again, so it takes two rows at a time.
std::array<uint32_t, 2> HostCrc32c(HostBytes first, HostBytes second);

}  // namespace warpstring
