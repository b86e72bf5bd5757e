#include "kernels/hash/crc32c.h"

#ifdef __x86_64__
#include <nmmintrin.h>
#endif

namespace warpstring {
namespace {

#ifdef __x86_64__
[[gnu::target("sse4.2")]] inline uint32_t FinishCrc32c(HostBytes bytes, int32_t at, uint64_t crc) {
  for (; at + 8 <= bytes.size; at += 8) crc = _mm_crc32_u64(crc, bytes.Read<uint64_t>(at));
  const int bits = (bytes.size - at) * 8;
  if (at == 0) {
    for (; at < bytes.size; ++at) crc = _mm_crc32_u8(crc, bytes.data[at]);
  } else if (bits != 0) {
    // One step with zeros in front, where a loop would end at a point that is hard to predict.
    const uint64_t rest = bytes.Read<uint64_t>(bytes.size - 8) >> (64 - bits);
    crc = _mm_crc32_u64(0, (crc ^ rest) << (64 - bits)) ^ crc >> bits;
  }
  return ~static_cast<uint32_t>(crc);
}

[[gnu::target("sse4.2")]] std::array<uint32_t, 2> Crc32cWithSse(HostBytes first, HostBytes second) {
  constexpr int32_t kStepBytes = 64;  // Short rows skip the loop.
  uint64_t one = ~0U;
  uint64_t two = ~0U;
  const int32_t common = Min(first.size, second.size) / kStepBytes * kStepBytes;
  for (int32_t at = 0; at < common; at += 8) {
    one = _mm_crc32_u64(one, first.Read<uint64_t>(at));
    two = _mm_crc32_u64(two, second.Read<uint64_t>(at));
  }
  return {FinishCrc32c(first, common, one), FinishCrc32c(second, common, two)};
}
#endif

}  // namespace

std::array<uint32_t, 2> HostCrc32c(HostBytes first, HostBytes second) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) return Crc32cWithSse(first, second);
#endif
  return {kCrc32cTables.Of(first), kCrc32cTables.Of(second)};
}

}  // namespace warpstring
