#include "kernels/bits/host_bits.h"

#include <algorithm>
#include <bit>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace warpstring {
namespace {

using Words2 = uint64_t __attribute__((vector_size(16)));

// Data passes through the stack in parts of this many words, to have its bytes swapped.
constexpr int64_t kSwapWords = 512;
// A search counts this many words at a time before it looks at single ones.
constexpr int64_t kFindWords = 64;

// The bits of the word that holds `bit`, from that one on; and up to and including it.
uint64_t FromBitOn(int64_t bit) { return ~uint64_t{0} >> (bit & 63); }
uint64_t ThroughBit(int64_t bit) { return ~uint64_t{0} << (63 - (bit & 63)); }

void MergeWord(uint64_t& word, uint64_t bits, uint64_t mask) { word ^= (word ^ bits) & mask; }

// The 64 bits from `bit` on, which may be as low as -63. Those before the buffer are arbitrary.
uint64_t WordAt(const uint64_t* words, int64_t bit) {
  if (bit < 0) return words[0] >> -bit;
  const int shift = static_cast<int>(bit & 63);
  return words[bit >> 6] << shift | words[(bit >> 6) + 1] >> 1 >> (63 - shift);
}

template <typename Words>
[[gnu::always_inline]] inline void ShiftOnce(uint64_t* to, const uint64_t* from, int shift) {
  Words high;
  Words low;
  std::memcpy(&high, from, sizeof(high));
  std::memcpy(&low, from + 1, sizeof(low));
  high = high << shift | low >> (64 - shift);
  std::memcpy(to, &high, sizeof(high));
}

// `shift` is from 1 to 63. The stores are aligned, since one that straddles lines costs double.
template <typename Words>
[[gnu::always_inline]] inline void ShiftWordsBy(uint64_t* to, const uint64_t* from, int64_t count,
                                                int shift, bool backward) {
  constexpr int64_t kStep = sizeof(Words) / 8;
  const auto to_aligned = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) / 8 % kStep);
  const int64_t begin = std::min(to_aligned, count);
  const int64_t end = count - (count - begin) % kStep;
  if (backward) {
    for (int64_t i = count - 1; i >= end; --i) ShiftOnce<uint64_t>(to + i, from + i, shift);
    for (int64_t i = end - kStep; i >= begin; i -= kStep) ShiftOnce<Words>(to + i, from + i, shift);
    for (int64_t i = begin - 1; i >= 0; --i) ShiftOnce<uint64_t>(to + i, from + i, shift);
  } else {
    for (int64_t i = 0; i < begin; ++i) ShiftOnce<uint64_t>(to + i, from + i, shift);
    for (int64_t i = begin; i < end; i += kStep) ShiftOnce<Words>(to + i, from + i, shift);
    for (int64_t i = end; i < count; ++i) ShiftOnce<uint64_t>(to + i, from + i, shift);
  }
}

[[gnu::always_inline]] inline int64_t CountEachWord(const uint64_t* words, int64_t count) {
  int64_t ones = 0;
  for (int64_t i = 0; i < count; ++i) ones += __builtin_popcountll(words[i]);
  return ones;
}

void ShiftWordsBaseline(uint64_t* to, const uint64_t* from, int64_t count, int shift, bool back) {
  ShiftWordsBy<Words2>(to, from, count, shift, back);
}

int64_t CountWordsBaseline(const uint64_t* words, int64_t count) {
  return CountEachWord(words, count);
}

#ifdef __x86_64__

using Words4 = uint64_t __attribute__((vector_size(32)));
using Words8 = uint64_t __attribute__((vector_size(64)));

[[gnu::target("avx2")]] void ShiftWordsAvx2(uint64_t* to, const uint64_t* from, int64_t count,
                                            int shift, bool back) {
  ShiftWordsBy<Words4>(to, from, count, shift, back);
}

[[gnu::target("avx512f")]] void ShiftWordsAvx512(uint64_t* to, const uint64_t* from, int64_t count,
                                                 int shift, bool back) {
  ShiftWordsBy<Words8>(to, from, count, shift, back);
}

[[gnu::target("popcnt")]] int64_t CountWordsPopcnt(const uint64_t* words, int64_t count) {
  return CountEachWord(words, count);
}

[[gnu::target("popcnt,avx512f,avx512vpopcntdq")]] int64_t CountWordsAvx512(const uint64_t* words,
                                                                           int64_t count) {
  int64_t i = std::min(static_cast<int64_t>(-reinterpret_cast<uintptr_t>(words) / 8 % 8), count);
  int64_t ones = CountEachWord(words, i);
  __m512i sums = _mm512_setzero_si512();
  for (; i + 8 <= count; i += 8) sums += _mm512_popcnt_epi64(_mm512_load_si512(words + i));
  for (int lane = 0; lane < 8; ++lane) ones += sums[lane];
  return ones + CountEachWord(words + i, count - i);
}

#endif

}  // namespace

HostBits::HostBits(uint64_t* words, [[maybe_unused]] Width widest)
    : words_(words), shift_words_(ShiftWordsBaseline), count_words_(CountWordsBaseline) {
#ifdef __x86_64__
  if (widest >= Width::kAvx2 && __builtin_cpu_supports("avx2")) {
    shift_words_ = ShiftWordsAvx2;
    count_words_ = CountWordsPopcnt;
  }
  if (widest >= Width::kAvx512 && __builtin_cpu_supports("avx512f")) {
    shift_words_ = ShiftWordsAvx512;
    if (__builtin_cpu_supports("avx512vpopcntdq")) count_words_ = CountWordsAvx512;
  }
#endif
}

void HostBits::Copy(uint64_t* to, int64_t start, int64_t count, const uint64_t* from,
                    int64_t source) const {
  const int64_t last_bit = start + count - 1;
  const int64_t first = start >> 6;
  const int64_t last = last_bit >> 6;
  const int64_t offset = source - start;
  // The two ends are read before, and written after, the words between them.
  const uint64_t head = WordAt(from, first * 64 + offset);
  if (first == last) {
    MergeWord(to[first], head, FromBitOn(start) & ThroughBit(last_bit));
    return;
  }
  const uint64_t tail = WordAt(from, last * 64 + offset);
  const uint64_t* const inner = from + first + 1 + (offset >> 6);
  if (const int shift = static_cast<int>(offset & 63); shift == 0) {
    std::memmove(to + first + 1, inner, (last - first - 1) * 8);
  } else {
    shift_words_(to + first + 1, inner, last - first - 1, shift, offset < 0);
  }
  MergeWord(to[first], head, FromBitOn(start));
  MergeWord(to[last], tail, ThroughBit(last_bit));
}

void HostBits::Move(int64_t start, int64_t count, int64_t source) const {
  Copy(words_, start, count, words_, source);
}

void HostBits::Write(int64_t start, int64_t count, const char* data) const {
  for (int64_t done = 0; done < count; done += kSwapWords * 64) {
    const int64_t bits = std::min(count - done, kSwapWords * 64);
    const int64_t words = (bits + 63) / 64;
    uint64_t part[kSwapWords + 1];
    part[words - 1] = part[words] = 0;
    std::memcpy(part, data + done / 8, (bits + 7) / 8);
    for (int64_t i = 0; i < words; ++i) part[i] = __builtin_bswap64(part[i]);
    Copy(words_, start + done, bits, part, 0);
  }
}

void HostBits::Read(int64_t start, int64_t count, char* data) const {
  for (int64_t done = 0; done < count; done += kSwapWords * 64) {
    const int64_t bits = std::min(count - done, kSwapWords * 64);
    const int64_t words = (bits + 63) / 64;
    uint64_t part[kSwapWords];
    part[0] = part[words - 1] = 0;
    Copy(part, 0, bits, words_, start + done);
    for (int64_t i = 0; i < words; ++i) part[i] = __builtin_bswap64(part[i]);
    std::memcpy(data + done / 8, part, (bits + 7) / 8);
  }
}

void HostBits::Fill(int64_t start, int64_t count, bool value) const {
  const int64_t last_bit = start + count - 1;
  const int64_t first = start >> 6;
  const int64_t last = last_bit >> 6;
  const uint64_t bits = value ? ~uint64_t{0} : 0;
  if (first == last) {
    MergeWord(words_[first], bits, FromBitOn(start) & ThroughBit(last_bit));
    return;
  }
  MergeWord(words_[first], bits, FromBitOn(start));
  std::memset(words_ + first + 1, value ? 0xff : 0, (last - first - 1) * 8);
  MergeWord(words_[last], bits, ThroughBit(last_bit));
}

int64_t HostBits::Count(int64_t start, int64_t count) const {
  if (count == 0) return 0;
  const int64_t last_bit = start + count - 1;
  const int64_t first = start >> 6;
  const int64_t last = last_bit >> 6;
  return count_words_(words_ + first, last - first + 1) -
         std::popcount(words_[first] & ~FromBitOn(start)) -
         std::popcount(words_[last] & ~ThroughBit(last_bit));
}

int64_t HostBits::Find(int64_t start, int64_t count, int64_t skip) const {
  if (count == 0) return -1;
  const int64_t end_word = (start + count + 63) >> 6;
  int64_t word = start >> 6;
  skip += std::popcount(words_[word] & ~FromBitOn(start));
  for (const int64_t step : {kFindWords, int64_t{1}}) {
    for (; word + step <= end_word; word += step) {
      const int64_t ones = count_words_(words_ + word, step);
      if (ones > skip) break;
      skip -= ones;
    }
  }
  if (word == end_word) return -1;
  uint64_t bits = words_[word];
  for (; skip > 0; --skip) bits ^= std::bit_floor(bits);
  const int64_t position = word * 64 + std::countl_zero(bits);
  return position < start + count ? position : -1;
}

}  // namespace warpstring
