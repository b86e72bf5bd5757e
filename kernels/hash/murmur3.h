#pragma once

// MurmurHash3, of HostBytes or DeviceBytes.

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// The steps of MurmurHash3_x86_32. `Word` is uint32_t, or a CPU's vector of them, which is why it
// is passed by reference.
template <typename Word>
struct Murmur3State {
  Word hash;

  // For the bytes that fill no word.
  WS_HOST_DEVICE void AddRest(const Word& word) {
    const Word mixed = word * 0xcc9e2d51U;
    hash ^= (mixed << 15 | mixed >> 17) * 0x1b873593U;
  }

  WS_HOST_DEVICE void Add(const Word& word) {
    AddRest(word);
    hash = (hash << 13 | hash >> 19) * 5 + 0xe6546b64U;
  }

  WS_HOST_DEVICE void Finish(uint32_t size) {
    hash ^= size;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    hash ^= hash >> 16;
  }
};

template <typename Bytes>
WS_HOST_DEVICE uint32_t Murmur3(const Bytes& bytes, uint32_t seed) {
  Murmur3State<uint32_t> state = {seed};
  state.AddRest(bytes.ForEachWord([&](uint32_t word) { state.Add(word); }));
  state.Finish(bytes.size);
  return state.hash;
}

// Spark gives each of the last bytes, as a signed number, a whole round.
template <typename Bytes>
WS_HOST_DEVICE uint32_t SparkMurmur3(const Bytes& bytes, uint32_t seed) {
  Murmur3State<uint32_t> state = {seed};
  uint32_t rest = bytes.ForEachWord([&](uint32_t word) { state.Add(word); });
  for (int32_t i = 0; i < (bytes.size & 3); ++i, rest >>= 8) {
    state.Add(((rest & 0xff) ^ 0x80) - 0x80);
  }
  state.Finish(bytes.size);
  return state.hash;
}

struct alignas(16) Murmur3Pair {
  uint64_t first;
  uint64_t second;
};

// MurmurHash3_x64_128.
template <typename Bytes>
WS_HOST_DEVICE Murmur3Pair Murmur3x128(const Bytes& bytes, uint32_t seed) {
  constexpr uint64_t kOne = 0x87c37b91114253d5;
  constexpr uint64_t kTwo = 0x4cf5ad432745937f;
  const auto scramble = [](const Vector& block) {
    const uint64_t low = uint64_t{block.words[1]} << 32 | block.words[0];
    const uint64_t high = uint64_t{block.words[3]} << 32 | block.words[2];
    return Murmur3Pair{RotateLeft(low * kOne, 31) * kTwo, RotateLeft(high * kTwo, 33) * kOne};
  };
  const auto avalanche = [](uint64_t hash) {
    hash = (hash ^ hash >> 33) * 0xff51afd7ed558ccd;
    hash = (hash ^ hash >> 33) * 0xc4ceb9fe1a85ec53;
    return hash ^ hash >> 33;
  };
  uint64_t first = seed;
  uint64_t second = seed;
  const Murmur3Pair rest = scramble(bytes.ForEachVector([&](const Vector& block) {
    const Murmur3Pair mixed = scramble(block);
    first = (RotateLeft(first ^ mixed.first, 27) + second) * 5 + 0x52dce729;
    second = (RotateLeft(second ^ mixed.second, 31) + first) * 5 + 0x38495ab5;
  }));
  first ^= rest.first ^ static_cast<uint32_t>(bytes.size);
  second ^= rest.second ^ static_cast<uint32_t>(bytes.size);
  first += second;
  second = avalanche(second + first);
  first = avalanche(first) + second;
  return {first, second + first};
}

}  // namespace warpstring
