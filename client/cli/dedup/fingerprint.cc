#include "client/cli/dedup/fingerprint.h"

#include <cstddef>

namespace warpstring::cli::dedup {

int Agreement(const Fingerprint::Nibbles& left, const Fingerprint::Nibbles& right) {
  // Counters of one byte, which cannot overflow here, let the compiler use whole vectors.
  uint8_t low = 0;
  uint8_t high = 0;
  for (size_t i = 0; i < left.size(); ++i) {
    const auto difference = static_cast<uint8_t>(left[i] ^ right[i]);
    low += (difference & 0x0F) == 0 ? 1 : 0;
    high += (difference & 0xF0) == 0 ? 1 : 0;
  }
  return low + high;
}

double Similarity(int agreement) {
  constexpr int kByChance = kHashCount / 16;
  return static_cast<double>(agreement - kByChance) / (kHashCount - kByChance);
}

}  // namespace warpstring::cli::dedup
