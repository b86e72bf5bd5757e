#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/unicode/rune_set.h"

namespace warpstring {

// Divides all characters, and the two kinds of invalid bytes, into classes that some sets cannot
// tell apart.
class Alphabet {
 public:
  // With `by_side`, the members of a class also have the same Side.
  Alphabet(absl::Span<const RuneSet* const> sets, bool by_side);

  uint32_t size() const { return examples_.size(); }
  uint32_t Example(uint32_t rune_class) const { return examples_[rune_class]; }
  uint32_t ClassOf(uint32_t rune) const;

  // Ranges that cover everything, each with its class.
  const std::vector<uint32_t>& starts() const { return starts_; }
  const std::vector<uint32_t>& classes() const { return classes_; }

  // Whether RE2 lets the set take a rune of Utf8Sequence.
  static bool Takes(const RuneSet& set, uint32_t rune);

 private:
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> classes_;
  std::vector<uint32_t> examples_;
};

}  // namespace warpstring
