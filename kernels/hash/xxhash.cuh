#pragma once

// XXH64 and XXH3-64 for one GPU thread, after the xxHash specification. The CPU uses the xxHash
// library itself.

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/hash/device_bytes.cuh"
#include "kernels/hash/row_hash.h"

namespace warpstring::xxhash {

inline constexpr uint64_t kPrime1 = 0x9e3779b185ebca87;
inline constexpr uint64_t kPrime2 = 0xc2b2ae3d27d4eb4f;
inline constexpr uint64_t kPrime3 = 0x165667b19e3779f9;
inline constexpr uint64_t kPrime4 = 0x85ebca77c2b2ae63;
inline constexpr uint64_t kPrime5 = 0x27d4eb2f165667c5;
inline constexpr uint64_t kSmallPrime1 = 0x9e3779b1;
inline constexpr uint64_t kSmallPrime2 = 0x85ebca77;
inline constexpr uint64_t kSmallPrime3 = 0xc2b2ae3d;

WS_DEVICE uint64_t Avalanche64(uint64_t hash) {
  hash = (hash ^ hash >> 33) * kPrime2;
  hash = (hash ^ hash >> 29) * kPrime3;
  return hash ^ hash >> 32;
}

WS_DEVICE uint64_t Round64(uint64_t lane, uint64_t input) {
  return RotateLeft(lane + input * kPrime2, 31) * kPrime1;
}

WS_DEVICE uint64_t Xxh64(const DeviceBytes& bytes, uint64_t seed) {
  uint64_t hash = seed + kPrime5;
  int32_t at = 0;
  if (bytes.size >= 32) {
    uint64_t lanes[4] = {seed + kPrime1 + kPrime2, seed + kPrime2, seed, seed - kPrime1};
    for (; at + 32 <= bytes.size; at += 32) {
      WS_UNROLL
      for (int i = 0; i < 4; ++i) lanes[i] = Round64(lanes[i], bytes.Read64(at + 8 * i));
    }
    hash = RotateLeft(lanes[0], 1) + RotateLeft(lanes[1], 7) + RotateLeft(lanes[2], 12) +
           RotateLeft(lanes[3], 18);
    WS_UNROLL
    for (const uint64_t lane : lanes) hash = (hash ^ Round64(0, lane)) * kPrime1 + kPrime4;
  }
  hash += bytes.size;
  for (; at + 8 <= bytes.size; at += 8) {
    hash = RotateLeft(hash ^ Round64(0, bytes.Read64(at)), 27) * kPrime1 + kPrime4;
  }
  if (at + 4 <= bytes.size) {
    hash = RotateLeft(hash ^ bytes.Read32(at) * kPrime1, 23) * kPrime2 + kPrime3;
    at += 4;
  }
  for (; at < bytes.size; ++at) hash = RotateLeft(hash ^ bytes.Read8(at) * kPrime5, 11) * kPrime1;
  return Avalanche64(hash);
}

WS_DEVICE uint64_t Avalanche3(uint64_t hash) {
  hash = (hash ^ hash >> 37) * 0x165667919e3779f9;
  return hash ^ hash >> 32;
}

WS_DEVICE uint64_t FoldedProduct(uint64_t a, uint64_t b) { return a * b ^ MultiplyHigh(a, b); }

WS_DEVICE uint64_t SecretAt(const Xxh3Secret& secret, int32_t at) {
  return DeviceBytes::ReadWord<uint64_t>(secret.words, at);
}

WS_DEVICE uint64_t Xxh3UpTo16(const DeviceBytes& bytes, const Xxh3Secret& secret, uint64_t seed) {
  const int32_t size = bytes.size;
  const uint64_t* words = secret.words;
  if (size > 8) {
    const uint64_t low = bytes.Read64(0) ^ ((words[3] ^ words[4]) + seed);
    const uint64_t high = bytes.Read64(size - 8) ^ ((words[5] ^ words[6]) - seed);
    const uint64_t swapped = uint64_t{SwapBytes(low)} << 32 | SwapBytes(low >> 32);
    return Avalanche3(size + swapped + high + FoldedProduct(low, high));
  }
  if (size >= 4) {
    constexpr uint64_t kMixer = 0x9fb21c651e98df25;
    const uint64_t wide_seed = seed ^ uint64_t{SwapBytes(seed)} << 32;
    uint64_t hash = (uint64_t{bytes.Read32(0)} << 32 | bytes.Read32(size - 4)) ^
                    ((words[1] ^ words[2]) - wide_seed);
    hash = (hash ^ RotateLeft(hash, 49) ^ RotateLeft(hash, 24)) * kMixer;
    hash = (hash ^ ((hash >> 35) + size)) * kMixer;
    return hash ^ hash >> 28;
  }
  if (size == 0) return Avalanche64(seed ^ words[7] ^ words[8]);
  const uint32_t joined =
      bytes.Read8(size / 2) << 24 | bytes.Read8(0) << 16 | size << 8 | bytes.Read8(size - 1);
  return Avalanche64(joined ^ (static_cast<uint32_t>(words[0] ^ words[0] >> 32) + seed));
}

WS_DEVICE uint64_t Xxh3UpTo240(const DeviceBytes& bytes, const Xxh3Secret& secret, uint64_t seed) {
  const int32_t size = bytes.size;
  const auto mix = [&](int32_t at, int32_t secret_at) {
    return FoldedProduct(bytes.Read64(at) ^ (SecretAt(secret, secret_at) + seed),
                         bytes.Read64(at + 8) ^ (SecretAt(secret, secret_at + 8) - seed));
  };
  uint64_t hash = size * kPrime1;
  if (size <= 128) {
    for (int32_t i = 0; 32 * i < size; ++i) {
      hash += mix(16 * i, 32 * i) + mix(size - 16 * (i + 1), 32 * i + 16);
    }
    return Avalanche3(hash);
  }
  for (int32_t at = 0; at < 128; at += 16) hash += mix(at, at);
  hash = Avalanche3(hash);
  for (int32_t at = 128; at + 16 <= size; at += 16) hash += mix(at, at - 125);
  return Avalanche3(hash + mix(size - 16, 119));
}

// `secret` is the one derived from the seed.
WS_DEVICE uint64_t Xxh3Long(const DeviceBytes& bytes, const Xxh3Secret& secret) {
  constexpr int kLanes = 8;
  constexpr int32_t kStripeBytes = 64;
  constexpr int32_t kBlockStripes = 16;
  uint64_t lanes[kLanes] = {kSmallPrime3, kPrime1,      kPrime2, kPrime3,
                            kPrime4,      kSmallPrime2, kPrime5, kSmallPrime1};
  const auto accumulate = [&](int32_t at, int32_t secret_at) {
    WS_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const uint64_t input = bytes.Read64(at + 8 * i);
      const uint64_t keyed = input ^ SecretAt(secret, secret_at + 8 * i);
      lanes[i ^ 1] += input;
      lanes[i] += (keyed & 0xffffffff) * (keyed >> 32);
    }
  };
  for (int32_t stripe = 0; stripe < (bytes.size - 1) / kStripeBytes; ++stripe) {
    accumulate(stripe * kStripeBytes, stripe % kBlockStripes * 8);
    if (stripe % kBlockStripes != kBlockStripes - 1) continue;
    WS_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      lanes[i] = (lanes[i] ^ lanes[i] >> 47 ^ secret.words[16 + i]) * kSmallPrime1;
    }
  }
  accumulate(bytes.size - kStripeBytes, 121);
  uint64_t hash = bytes.size * kPrime1;
  WS_UNROLL
  for (int i = 0; i < kLanes; i += 2) {
    hash += FoldedProduct(lanes[i] ^ SecretAt(secret, 11 + 8 * i),
                          lanes[i + 1] ^ SecretAt(secret, 19 + 8 * i));
  }
  return Avalanche3(hash);
}

inline constexpr int32_t kMaxShortBytes = 240;

WS_DEVICE uint64_t Xxh3Short(const DeviceBytes& bytes, const Xxh3Secret& standard, uint64_t seed) {
  return bytes.size <= 16 ? Xxh3UpTo16(bytes, standard, seed) : Xxh3UpTo240(bytes, standard, seed);
}

WS_DEVICE uint64_t Xxh3(const DeviceBytes& bytes, const Xxh3Secrets& secrets, uint64_t seed) {
  if (bytes.size <= kMaxShortBytes) return Xxh3Short(bytes, secrets.standard, seed);
  return Xxh3Long(bytes, secrets.seeded);
}

// For threads whose seeds differ.
WS_DEVICE Xxh3Secret SeededSecret(const Xxh3Secret& standard, uint64_t seed) {
  Xxh3Secret seeded = standard;
  for (int i = 0; i < 24; ++i) seeded.words[i] += i % 2 == 0 ? seed : -seed;
  return seeded;
}

}  // namespace warpstring::xxhash
