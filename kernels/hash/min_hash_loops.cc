#include "kernels/hash/min_hash_loops.h"

#include <cstring>
#include <vector>

#include "kernels/hash/murmur3.h"

namespace warpstring {
namespace {

// The loops are written once, on the compiler's own vectors, and flattened into a function for each
// instruction set. No vector is passed by value, as those sets disagree on how.
using FourLanes [[gnu::vector_size(16)]] = uint32_t;

// Keeps kVectors of each array in registers while all hashes go by.
template <typename Lanes, int kVectors>
void LowerVectors(absl::Span<const uint32_t> hashes, const uint32_t* a, const uint32_t* b,
                  uint32_t* least) {
  constexpr int kLanes = sizeof(Lanes) / sizeof(uint32_t);
  Lanes factors[kVectors];
  Lanes terms[kVectors];
  Lanes lows[kVectors];
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i) {
    std::memcpy(&factors[i], a + i * kLanes, sizeof(Lanes));
    std::memcpy(&terms[i], b + i * kLanes, sizeof(Lanes));
    std::memcpy(&lows[i], least + i * kLanes, sizeof(Lanes));
  }
  for (const uint32_t hash : hashes) {
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      const Lanes value = factors[i] * hash + terms[i];
      const Lanes low = lows[i];
      lows[i] = value < low ? value : low;
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i) std::memcpy(least + i * kLanes, &lows[i], sizeof(Lanes));
}

template <typename Lanes>
void LowerInLanes(absl::Span<const uint32_t> hashes, const uint32_t* a, const uint32_t* b,
                  int32_t values, uint32_t* least) {
  constexpr int kLanes = sizeof(Lanes) / sizeof(uint32_t);
  int32_t at = 0;
  for (; at + 4 * kLanes <= values; at += 4 * kLanes)
    LowerVectors<Lanes, 4>(hashes, a + at, b + at, least + at);
  for (; at < values; at += kLanes) LowerVectors<Lanes, 1>(hashes, a + at, b + at, least + at);
}

// A plain load gives each lane a word of its own shingle, if the shingles start four bytes apart.
template <typename Lanes>
void HashShinglesInLanes(const uint8_t* text, int32_t size, uint32_t seed, uint32_t* hashes) {
  constexpr int kLanes = sizeof(Lanes) / sizeof(uint32_t);
  const Lanes zeros = {};
  const Lanes ones = zeros + 1;
  for (int turn = 0; turn < MinHashLoops::kShinglesAtOnce / kLanes; ++turn) {
    const uint8_t* first = text + turn / 4 * sizeof(Lanes) + turn % 4;
    Murmur3State<Lanes> state = {zeros + seed};
    Lanes word;
    int32_t at = 0;
    for (; at + 4 <= size; at += 4) {
      std::memcpy(&word, first + at, sizeof(word));
      state.Add(word);
    }
    if (at < size) {
      std::memcpy(&word, first + at, sizeof(word));
      state.AddRest(word & ((1U << (8 * (size - at))) - 1));
    }
    state.Finish(size);
    const Lanes hash = state.hash;
    word = hash > ones ? hash : ones;
    std::memcpy(hashes + turn * kLanes, &word, sizeof(word));
  }
}

#ifdef __x86_64__
using EightLanes [[gnu::vector_size(32)]] = uint32_t;
using SixteenLanes [[gnu::vector_size(64)]] = uint32_t;

[[gnu::target("avx2"), gnu::flatten]] void LowerAvx2(absl::Span<const uint32_t> hashes,
                                                     const uint32_t* a, const uint32_t* b,
                                                     int32_t values, uint32_t* least) {
  LowerInLanes<EightLanes>(hashes, a, b, values, least);
}

[[gnu::target("avx512f"), gnu::flatten]] void LowerAvx512(absl::Span<const uint32_t> hashes,
                                                          const uint32_t* a, const uint32_t* b,
                                                          int32_t values, uint32_t* least) {
  LowerInLanes<SixteenLanes>(hashes, a, b, values, least);
}

[[gnu::target("avx2"), gnu::flatten]] void HashShinglesAvx2(const uint8_t* text, int32_t size,
                                                            uint32_t seed, uint32_t* hashes) {
  HashShinglesInLanes<EightLanes>(text, size, seed, hashes);
}

[[gnu::target("avx512f"), gnu::flatten]] void HashShinglesAvx512(const uint8_t* text, int32_t size,
                                                                 uint32_t seed, uint32_t* hashes) {
  HashShinglesInLanes<SixteenLanes>(text, size, seed, hashes);
}
#endif

}  // namespace

absl::Span<const MinHashLoops> SupportedMinHashLoops() {
  static const auto& supported = *[] {
    auto* loops = new std::vector<MinHashLoops>;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) loops->push_back({LowerAvx512, HashShinglesAvx512});
    if (__builtin_cpu_supports("avx2")) loops->push_back({LowerAvx2, HashShinglesAvx2});
#endif
    loops->push_back({LowerInLanes<FourLanes>, HashShinglesInLanes<FourLanes>});
    return loops;
  }();
  return supported;
}

}  // namespace warpstring
