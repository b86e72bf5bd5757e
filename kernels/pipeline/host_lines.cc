#include "kernels/pipeline/host_lines.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>

namespace warpstring {
namespace {

// How many positions the finders below may write past those that they count.
constexpr int32_t kSpareFeeds = 4;

// These write the positions of the line feeds in [begin, end), and return the end of what they
// wrote.
int32_t* FindFeeds(const char* text, int32_t begin, int32_t end, int32_t* feeds) {
  while (const void* feed = std::memchr(text + begin, '\n', end - begin)) {
    *feeds = static_cast<int32_t>(static_cast<const char*>(feed) - text);
    begin = *feeds++ + 1;
  }
  return feeds;
}

#ifdef __x86_64__
[[gnu::target("avx2,bmi,popcnt")]] int32_t* FindFeedsAvx2(const char* text, int32_t begin,
                                                          int32_t end, int32_t* feeds) {
  const __m256i feed = _mm256_set1_epi8('\n');
  for (; end - begin >= 64; begin += 64) {
    const auto* halves = reinterpret_cast<const __m256i*>(text + begin);
    _mm_prefetch(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(halves) +
                                               LineFinder::kBlockBytes),
                 _MM_HINT_T1);
    const uint32_t low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves), feed));
    const uint32_t high =
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves + 1), feed));
    uint64_t mask = uint64_t{high} << 32 | low;
    int32_t* out = feeds;
    feeds += _mm_popcnt_u64(mask);
    // Writing too many costs less than a branch for each, which no predictor could learn.
    do {
      for (int32_t i = 0; i < kSpareFeeds; ++i, mask &= mask - 1) {
        *out++ = begin + static_cast<int32_t>(_tzcnt_u64(mask));
      }
    } while (mask != 0);
  }
  return FindFeeds(text, begin, end, feeds);
}
#endif

auto BestFeedFinder() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi")) return FindFeedsAvx2;
#endif
  return FindFeeds;
}

}  // namespace

absl::Span<const Line> LineFinder::Next() {
  static const auto find_feeds = BestFeedFinder();
  const char* text = text_.data();
  const auto size = static_cast<int32_t>(text_.size());
  const int32_t end = std::min(scanned_ + kBlockBytes, size);
  int32_t feeds[kBlockBytes + kSpareFeeds];
  size_t count = find_feeds(text, scanned_, end, feeds) - feeds;
  scanned_ = end;

  int32_t begin = line_begin_;
  size_t i = 0;
  if (count > 0 && feeds[0] == 0) {  // No byte lies before this one.
    lines_[i++] = {0, 0};
    begin = 1;
  }
  for (; i < count; ++i) {
    const int32_t feed = feeds[i];
    // Arithmetic, as a branch would be mispredicted where endings are mixed. Before an empty line's
    // feed lies another, but that may have become a CR since.
    const int32_t line_end = feed - static_cast<int32_t>(text[int64_t{feed} - 1] == '\r');
    lines_[i] = {begin, std::max(line_end - begin, 0)};
    begin = feed + 1;
  }
  line_begin_ = begin;
  if (end == size && begin < size) lines_[count++] = {begin, size - begin};
  return {lines_.data(), count};
}

}  // namespace warpstring
