#include "kernels/hash/crc32c.h"

#ifdef __x86_64__
#include <nmmintrin.h>
#endif

namespace warpstring {
namespace {

#ifdef __x86_64__
[[gnu::target("sse4.2")]] uint32_t Crc32cWithSse(HostBytes bytes) {
  uint64_t crc = ~0U;
  int32_t at = 0;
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
#endif

}  // namespace

uint32_t HostCrc32c(HostBytes bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) return Crc32cWithSse(bytes);
#endif
  return kCrc32cTables.Of(bytes);
}

}  // namespace warpstring
