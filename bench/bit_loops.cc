// Compiled once for each instruction set, with WARPSTRING_LOOPS naming the result. It uses no
// library template, of which the linker might keep the copy that this CPU cannot run.

#include "bench/bit_loops.h"

#include <cstring>

#ifdef __AVX512VBMI2__
#include <immintrin.h>
#endif

namespace warpstring::bench {
namespace {

#ifdef __AVX512VBMI2__
constexpr int64_t kLanes = 8;
#elif defined(__AVX2__)
constexpr int64_t kLanes = 4;
#else
constexpr int64_t kLanes = 2;
#endif

uint64_t Shifted(const uint64_t* from, int shift) {
  return from[0] << shift | from[1] >> 1 >> (63 - shift);
}

// `shift` is not 0.
void ShiftLanes(uint64_t* to, const uint64_t* from, int shift) {
#ifdef __AVX512VBMI2__
  _mm512_store_si512(to, _mm512_shldv_epi64(_mm512_loadu_si512(from), _mm512_loadu_si512(from + 1),
                                            _mm512_set1_epi64(shift)));
#else
  using Lanes = uint64_t __attribute__((vector_size(kLanes * 8)));
  Lanes high;
  Lanes low;
  std::memcpy(&high, from, sizeof(high));
  std::memcpy(&low, from + 1, sizeof(low));
  high = high << shift | low >> (64 - shift);
  std::memcpy(to, &high, sizeof(high));
#endif
}

uint64_t BitsBefore(int64_t bit) { return ~(~uint64_t{0} >> (bit % 64)); }
uint64_t BitsAfter(int64_t bit) { return ~uint64_t{0} >> 1 >> (bit % 64); }

// Moves whole words, and then puts back what the first and the last should have kept.
void Move(uint64_t* words, int64_t start, int64_t count, int64_t delta) {
  const int64_t first_bit = start + delta;
  const int64_t last_bit = first_bit + count - 1;
  const int64_t first = first_bit / 64;
  const int64_t end = last_bit / 64 + 1;
  const uint64_t head = words[first] & BitsBefore(first_bit);
  const uint64_t tail = words[end - 1] & BitsAfter(last_bit);
  const int64_t away = -delta >> 6;
  const int shift = static_cast<int>(-delta & 63);
  if (shift == 0) {
    std::memmove(words + first, words + first + away, (end - first) * 8);
  } else if (delta < 0) {
    int64_t i = first;
    for (; i < end && i % kLanes != 0; ++i) words[i] = Shifted(words + i + away, shift);
    for (; i + kLanes <= end; i += kLanes) ShiftLanes(words + i, words + i + away, shift);
    for (; i < end; ++i) words[i] = Shifted(words + i + away, shift);
  } else {
    int64_t i = end;
    for (; i > first && i % kLanes != 0; --i) words[i - 1] = Shifted(words + i - 1 + away, shift);
    for (; i - kLanes >= first; i -= kLanes) {
      ShiftLanes(words + i - kLanes, words + i - kLanes + away, shift);
    }
    for (; i > first; --i) words[i - 1] = Shifted(words + i - 1 + away, shift);
  }
  words[first] = (words[first] & ~BitsBefore(first_bit)) | head;
  words[end - 1] = (words[end - 1] & ~BitsAfter(last_bit)) | tail;
}

int64_t CountOnes(const uint64_t* words, int64_t start, int64_t count) {
  const int64_t last_bit = start + count - 1;
  const int64_t end = last_bit / 64 + 1;
  int64_t i = start / 64;
  int64_t ones = -__builtin_popcountll(words[i] & BitsBefore(start)) -
                 __builtin_popcountll(words[end - 1] & BitsAfter(last_bit));
#ifdef __AVX512VBMI2__
  for (; i < end && i % kLanes != 0; ++i) ones += __builtin_popcountll(words[i]);
  __m512i sums = _mm512_setzero_si512();
  for (; i + kLanes <= end; i += kLanes) sums += _mm512_popcnt_epi64(_mm512_load_si512(words + i));
  for (int lane = 0; lane < kLanes; ++lane) ones += sums[lane];
#endif
  for (; i < end; ++i) ones += __builtin_popcountll(words[i]);
  return ones;
}

}  // namespace

const BitLoops WARPSTRING_LOOPS = {Move, CountOnes};

}  // namespace warpstring::bench
