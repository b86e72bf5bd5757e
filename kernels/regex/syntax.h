#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/regex/regex.h"
#include "kernels/unicode/rune_set.h"

namespace warpstring {

struct RegexNode {
  enum Kind : uint8_t { kSequence, kChoice, kRepeat, kRunes, kCondition, kAnyByte };
  static constexpr int kUnbounded = -1;

  Kind kind = kSequence;  // With no children, it matches the empty text.
  uint32_t value = 0;     // For kRunes an index into RegexSyntax::classes, or the condition.
  int min = 0;
  int max = 0;
  bool greedy = true;
  // The capture groups that hold just this node, such as both of `((a))`. The first group is 0.
  uint32_t first_group = 0;
  uint32_t group_count = 0;
  std::vector<RegexNode> children;
};

// A regex as a tree, with its flags and options applied. In a binary regex, a rune is a byte.
struct RegexSyntax {
  RegexNode root;
  std::vector<RuneSet> classes;
  bool binary = false;
  bool too_deep = false;    // The tree then means nothing.
  bool non_ascii = false;   // Whether it names a character above U+007F, or a `\p` class.
  bool open_quote = false;  // Whether it ends inside `\Q`.
};

// RE2 must have accepted the regex under the same options.
RegexSyntax ParseRegex(std::string_view regex, const RegexOptions& options);

}  // namespace warpstring
