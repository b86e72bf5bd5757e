#pragma once

// MD5 (RFC 1321), SHA-256 (FIPS 180-4) and HMAC-SHA256 (RFC 2104) for one GPU thread. The loops
// over rounds are unrolled, so that their arrays become registers and constants.

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/hash/device_bytes.cuh"
#include "kernels/hash/digests.h"

namespace warpstring::digests {

inline constexpr int32_t kBlockBytes = 64;

struct Block {
  uint32_t words[16];
};

// Its bytes in memory are the digest.
struct alignas(16) Sha256Digest {
  uint32_t words[8];
};

// Calls compress(block) for each block of the padded message, which follows `bytes_before` others.
// There is one call in the code, so threads at their padding keep in step with those at their data.
template <bool kBigEndian, typename Compress>
WS_DEVICE void ForEachBlock(const DeviceBytes& bytes, int32_t bytes_before, Compress compress) {
  constexpr int32_t kLengthBytes = 8;
  VectorReader reader(bytes.buffer, bytes.begin);
  for (int32_t left = bytes.size; left >= -kLengthBytes;) {
    Block block;
    WS_UNROLL
    for (int part = 0; part < 4; ++part, left -= Vector::kBytes) {
      Vector vector = {};
      if (left >= Vector::kBytes) {
        vector = reader.Next();
      } else if (left >= 0) {
        vector = reader.Last(left);
        WS_UNROLL
        for (int i = 0; i < Vector::kWords; ++i) {
          vector.words[i] |= i == left / 4 ? 0x80U << (left % 4 * 8) : 0;
        }
      }
      WS_UNROLL
      for (int i = 0; i < Vector::kWords; ++i) {
        block.words[4 * part + i] = kBigEndian ? SwapBytes(vector.words[i]) : vector.words[i];
      }
    }
    if (left < -kLengthBytes) {
      const uint64_t bits = (static_cast<uint64_t>(bytes.size) + bytes_before) * 8;
      block.words[kBigEndian ? 15 : 14] = static_cast<uint32_t>(bits);
      block.words[kBigEndian ? 14 : 15] = static_cast<uint32_t>(bits >> 32);
    }
    compress(block);
  }
}

WS_DEVICE void CompressMd5(Vector& state, const Block& block) {
  constexpr uint32_t kSines[64] = {
      0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613,
      0xfd469501, 0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193,
      0xa679438e, 0x49b40821, 0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d,
      0x02441453, 0xd8a1e681, 0xe7d3fbc8, 0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed,
      0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a, 0xfffa3942, 0x8771f681, 0x6d9d6122,
      0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70, 0x289b7ec6, 0xeaa127fa,
      0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665, 0xf4292244,
      0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
      0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb,
      0xeb86d391};
  constexpr int kTurns[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
  constexpr int kFirstWords[4] = {0, 1, 5, 0};
  constexpr int kStrides[4] = {1, 5, 3, 7};
  Vector now = state;
  WS_UNROLL
  for (int step = 0; step < 64; ++step) {
    const int round = step / 16;
    const uint32_t b = now.words[1];
    const uint32_t c = now.words[2];
    const uint32_t d = now.words[3];
    const uint32_t mixed = round == 0   ? (b & c) | (~b & d)
                           : round == 1 ? (b & d) | (c & ~d)
                           : round == 2 ? b ^ c ^ d
                                        : c ^ (b | ~d);
    const uint32_t word = block.words[(kFirstWords[round] + kStrides[round] * step) % 16];
    const uint32_t sum = now.words[0] + kSines[step] + word + mixed;
    now = {{d, b + RotateLeft(sum, kTurns[round][step % 4]), b, c}};
  }
  WS_UNROLL
  for (int i = 0; i < Vector::kWords; ++i) state.words[i] += now.words[i];
}

WS_DEVICE Vector Md5(const DeviceBytes& bytes) {
  Vector state = {{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476}};
  ForEachBlock<false>(bytes, 0, [&](const Block& block) { CompressMd5(state, block); });
  return state;
}

WS_DEVICE void CompressSha256(Sha256State& state, Block block) {
  constexpr uint32_t kCubeRoots[64] = {
      0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4,
      0xab1c5ed5, 0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe,
      0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f,
      0x4a7484aa, 0x5cb0a9dc, 0x76f988da, 0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7,
      0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc,
      0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b,
      0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070, 0x19a4c116,
      0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
      0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7,
      0xc67178f2};
  const auto turn = [](uint32_t word, int right) { return RotateLeft(word, 32 - right); };
  Sha256State now = state;
  WS_UNROLL
  for (int step = 0; step < 64; ++step) {
    uint32_t& word = block.words[step % 16];
    if (step >= 16) {
      const uint32_t early = block.words[(step + 1) % 16];
      const uint32_t late = block.words[(step + 14) % 16];
      word += (turn(early, 7) ^ turn(early, 18) ^ early >> 3) + block.words[(step + 9) % 16] +
              (turn(late, 17) ^ turn(late, 19) ^ late >> 10);
    }
    const auto [a, b, c, d, e, f, g, h] = now.words;
    const uint32_t first = h + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + ((e & f) ^ (~e & g)) +
                           kCubeRoots[step] + word;
    const uint32_t second =
        (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    now = {{first + second, a, b, c, d + first, e, f, g}};
  }
  WS_UNROLL
  for (int i = 0; i < 8; ++i) state.words[i] += now.words[i];
}

WS_DEVICE Sha256Digest DigestOf(const Sha256State& state) {
  Sha256Digest digest;
  WS_UNROLL
  for (int i = 0; i < 8; ++i) digest.words[i] = SwapBytes(state.words[i]);
  return digest;
}

WS_DEVICE Sha256Digest Sha256(const DeviceBytes& bytes) {
  Sha256State state = {{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c,
                        0x1f83d9ab, 0x5be0cd19}};
  ForEachBlock<true>(bytes, 0, [&](const Block& block) { CompressSha256(state, block); });
  return DigestOf(state);
}

WS_DEVICE Sha256Digest HmacSha256(const HmacKey& key, const DeviceBytes& bytes) {
  Sha256State inner = key.inner;
  ForEachBlock<true>(bytes, kBlockBytes, [&](const Block& block) { CompressSha256(inner, block); });
  Block last = {};
  WS_UNROLL
  for (int i = 0; i < 8; ++i) last.words[i] = inner.words[i];
  last.words[8] = 0x80000000;
  last.words[15] = (kBlockBytes + sizeof(inner)) * 8;
  Sha256State outer = key.outer;
  CompressSha256(outer, last);
  return DigestOf(outer);
}

}  // namespace warpstring::digests
