#pragma once

#include <string_view>

namespace warpstring::cli {

// What the command must know about a regex in RE2's syntax. In doubt, a trait is reported.
struct RegexTraits {
  // It singles out characters beyond ASCII: as themselves, with `\p`, or by number.
  bool names_non_ascii = false;
  // It has a wildcard: `.`, `[^x]`, `\S` or the like, which takes any character beyond ASCII.
  bool has_wildcard = false;
  // It matters how many characters a wildcard takes, as in `.{8}` but not in `\S+`.
  bool counts_characters = false;
  // It turns on `(?i)` somewhere.
  bool folds_case = false;
  // It has `\<` or `\>`.
  bool has_grep_word_edge = false;
  // It plainly starts or ends with punctuation, beside which `\b` wants a letter or digit.
  bool has_punctuation_at_an_end = false;
};

// Takes any text. Whether it is a valid regex is for the server to say.
RegexTraits ScanRegex(std::string_view regex);

}  // namespace warpstring::cli
