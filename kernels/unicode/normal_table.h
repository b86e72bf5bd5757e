#pragma once

// Every normalization takes three moves: decompose each character into parts, sort each run of
// parts that are marks by combining class, and perhaps compose. A table has the first for one
// normalization, and says which characters need any of it.

#include <cstdint>
#include <memory>

#include "kernels/unicode/rune_table.h"

namespace warpstring {

enum class Normalization : uint8_t { kNfc, kNfd, kNfkc, kNfkd, kStripAccents };

constexpr bool Composes(Normalization kind) {
  return kind != Normalization::kNfd && kind != Normalization::kNfkd;
}

// A code point of decomposed text, with what sorting and composing ask about it.
struct NormalPart {
  static constexpr uint32_t kRune = 0x1fffff;
  // In the place of a code point. It has no bytes, and nothing moves or composes across it.
  static constexpr uint32_t kNothing = kRune;
  // It is the second of some pair that composes. Never set for a form that does not compose.
  static constexpr uint32_t kJoinsBack = 1U << 23;
  static constexpr int kClassShift = 24;

  uint32_t bits;

  WS_HOST_DEVICE uint32_t rune() const { return bits & kRune; }
  WS_HOST_DEVICE bool joins_back() const { return (bits & kJoinsBack) != 0; }
  WS_HOST_DEVICE uint32_t combining_class() const { return bits >> kClassShift; }
  WS_HOST_DEVICE bool is_mark() const { return combining_class() != 0; }
};

// What a normalization does to one character. Text is normal if no character may change and the
// marks are in order.
struct NormalEntry {
  // The place in the table of the number of parts, which they follow; 0 if it is its own one part.
  static constexpr uint32_t kParts = NormalPart::kRune;
  static constexpr uint32_t kMayChange = 1U << 21;
  // Text cannot be cut before it and normalized in two halves.
  static constexpr uint32_t kAttaches = 1U << 22;
  // The other bits are those of a NormalPart.
  static constexpr uint32_t kOfPart = ~(kParts | kMayChange | kAttaches);

  uint32_t bits;

  WS_HOST_DEVICE bool may_change() const { return (bits & kMayChange) != 0; }
  WS_HOST_DEVICE bool attaches() const { return (bits & kAttaches) != 0; }
  // Whether it stays as it is, unless the next character attaches.
  WS_HOST_DEVICE bool plain() const { return (bits & (kMayChange | kAttaches)) == 0; }
  WS_HOST_DEVICE uint32_t combining_class() const { return bits >> NormalPart::kClassShift; }
};

struct NormalTable {
  const uint32_t* words;

  WS_HOST_DEVICE NormalEntry At(uint32_t rune) const { return {LookUpRune(words, rune)}; }

  // Calls visit(part) for each of the character's parts. An accent that is stripped has none.
  template <typename Visit>
  WS_HOST_DEVICE void ForEachPart(uint32_t rune, NormalEntry entry, Visit visit) const {
    const uint32_t place = entry.bits & NormalEntry::kParts;
    if (place == 0) visit(NormalPart{rune | (entry.bits & NormalEntry::kOfPart)});
    const uint32_t count = place == 0 ? 0 : words[place];
    for (uint32_t i = 1; i <= count; ++i) visit(NormalPart{words[place + i]});
  }
};

namespace hangul {

inline constexpr uint32_t kFirstSyllable = 0xac00;
inline constexpr uint32_t kFirstLead = 0x1100;
inline constexpr uint32_t kFirstVowel = 0x1161;
inline constexpr uint32_t kNoTrail = 0x11a7;  // Trails count from 1.
inline constexpr uint32_t kLeads = 19;
inline constexpr uint32_t kVowels = 21;
inline constexpr uint32_t kTrails = 28;
inline constexpr uint32_t kSyllables = kLeads * kVowels * kTrails;

WS_HOST_DEVICE bool IsVowel(uint32_t rune) { return rune - kFirstVowel < kVowels; }
WS_HOST_DEVICE bool IsTrail(uint32_t rune) { return rune - (kNoTrail + 1) < kTrails - 1; }

}  // namespace hangul

// The pairs of code points that compose, in a hash table with linear probing.
struct CompositionTable {
  static constexpr int kBucketBits = 12;
  static constexpr uint32_t kBuckets = 1U << kBucketBits;

  // A first of 0 means that it is empty. The composite is NormalPart::kNothing for a pair that
  // only ends a longer composite.
  struct alignas(16) Bucket {
    uint32_t first;
    uint32_t second;
    uint32_t composite;
  };

  const uint32_t* words;

  // The pair's bucket, or the empty one that it would take.
  WS_HOST_DEVICE uint32_t Find(uint32_t first, uint32_t second) const {
    uint32_t index = (first * 0x9e3779b1U + second * 0x85ebca6bU) >> (32 - kBucketBits);
    for (;; index = (index + 1) % kBuckets) {
      const auto bucket = LoadAligned<Bucket>(words, index);
      if (bucket.first == 0 || (bucket.first == first && bucket.second == second)) return index;
    }
  }

  // 0 if they do not compose.
  WS_HOST_DEVICE uint32_t Compose(uint32_t first, uint32_t second) const {
    if (hangul::IsVowel(second)) {
      const uint32_t lead = first - hangul::kFirstLead;
      if (lead >= hangul::kLeads) return 0;
      return hangul::kFirstSyllable +
             (lead * hangul::kVowels + second - hangul::kFirstVowel) * hangul::kTrails;
    }
    if (hangul::IsTrail(second)) {
      const uint32_t syllable = first - hangul::kFirstSyllable;
      const bool open = syllable < hangul::kSyllables && syllable % hangul::kTrails == 0;
      return open ? first + second - hangul::kNoTrail : 0;
    }
    const uint32_t composite = LoadAligned<Bucket>(words, Find(first, second)).composite;
    return composite == NormalPart::kNothing ? 0 : composite;
  }

  // Whether two neighbouring parts, of which the second is no mark, can end up in one composite.
  WS_HOST_DEVICE bool MayJoin(uint32_t first, uint32_t second) const {
    if (hangul::IsVowel(second)) return first - hangul::kFirstLead < hangul::kLeads;
    if (hangul::IsTrail(second)) return hangul::IsVowel(first);
    return LoadAligned<Bucket>(words, Find(first, second)).first != 0;
  }
};

// 0 for NormalPart::kNothing.
WS_HOST_DEVICE int32_t EncodedBytes(uint32_t rune) {
  return rune < 0x80 ? 1 : rune < 0x800 ? 2 : rune < 0x10000 ? 3 : rune <= kMaxRune ? 4 : 0;
}

// Writes the code point's EncodedBytes as UTF-8, and returns their end.
WS_HOST_DEVICE uint8_t* EncodeRune(uint32_t rune, uint8_t* out) {
  const int32_t bytes = EncodedBytes(rune);
  for (int32_t i = bytes - 1; i > 0; --i, rune >>= 6) out[i] = 0x80 | (rune & 0x3f);
  if (bytes > 0) out[0] = static_cast<uint8_t>(bytes == 1 ? rune : 0xff00U >> bytes | rune);
  return out + bytes;
}

// Each is built at its first use.
std::shared_ptr<const DeviceTable> NormalTableFor(Normalization kind);
std::shared_ptr<const DeviceTable> SharedCompositionTable();

}  // namespace warpstring
