#pragma once

#include <array>
#include <cstdint>

namespace warpstring::cli::dedup {

// The standard error of a similarity J is about sqrt(J (1 - J) / kHashCount).
inline constexpr int kHashCount = 256;
inline constexpr int kBandCount = 16;
// Below this, even bands of one value miss over 1% of the pairs at the threshold.
inline constexpr double kLeastThreshold = 0.25;

// What is kept of a line's MinHash signature.
struct Fingerprint {
  // Four bits of each value. Equal values agree in them, and unequal ones do one time in 16.
  using Nibbles = std::array<uint8_t, kHashCount / 2>;

  Nibbles nibbles;
  // A hash of each band, and last one of the whole signature.
  std::array<uint32_t, kBandCount + 1> keys;
};

// How many of the nibbles agree.
int Agreement(const Fingerprint::Nibbles& left, const Fingerprint::Nibbles& right);
// The Jaccard similarity that such an agreement stands for.
double Similarity(int agreement);

}  // namespace warpstring::cli::dedup
