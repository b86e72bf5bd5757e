#pragma once

// MurmurHash3, written apart from the product's, a byte at a time.

#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace warpstring {

inline uint32_t PlainMurmur3(std::string_view row, uint32_t hash, bool spark = false) {
  uint32_t block = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    const uint32_t byte = static_cast<uint8_t>(row[i]);
    const bool alone = spark && i >= row.size() / 4 * 4;
    block += !alone ? byte << (i % 4 * 8) : byte < 128 ? byte : byte - 256;
    const bool full = alone || i % 4 == 3;
    if (!full && i + 1 != row.size()) continue;
    hash ^= std::rotl(std::exchange(block, 0) * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (full) hash = std::rotl(hash, 13) * 5 + 0xe6546b64U;
  }
  hash ^= row.size();
  for (const auto& [shift, factor] : {std::pair{16, 0x85ebca6bU}, {13, 0xc2b2ae35U}, {16, 1U}}) {
    hash = (hash ^ hash >> shift) * factor;
  }
  return hash;
}

// The two halves.
inline std::vector<uint64_t> PlainMurmur3x128(std::string_view row, uint32_t seed) {
  constexpr uint64_t kFactors[] = {0x87c37b91114253d5, 0x4cf5ad432745937f};
  std::vector<uint64_t> halves = {seed, seed};
  for (size_t at = 0; at < row.size(); at += 8) {
    const size_t side = at / 8 % 2;
    uint64_t word = 0;
    for (size_t i = 0; i < 8 && at + i < row.size(); ++i) {
      word += uint64_t{static_cast<uint8_t>(row[at + i])} << (8 * i);
    }
    halves[side] ^= std::rotl(word * kFactors[side], side == 0 ? 31 : 33) * kFactors[1 - side];
    if (at >= row.size() / 16 * 16) continue;
    halves[side] = (std::rotl(halves[side], side == 0 ? 27 : 31) + halves[1 - side]) * 5 +
                   (side == 0 ? 0x52dce729 : 0x38495ab5);
  }
  const auto add_across = [&] {
    halves[0] += halves[1];
    halves[1] += halves[0];
  };
  for (uint64_t& half : halves) half ^= row.size();
  add_across();
  for (uint64_t& half : halves) {
    half = (half ^ half >> 33) * 0xff51afd7ed558ccd;
    half = (half ^ half >> 33) * 0xc4ceb9fe1a85ec53;
    half ^= half >> 33;
  }
  add_across();
  return halves;
}

}  // namespace warpstring
