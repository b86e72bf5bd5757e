#include "tests/kernels/random_regex.h"

#include <algorithm>
#include <string_view>

namespace warpstring {
namespace {

// Words with a space between them.
std::string Pick(Random& random, std::string_view choices) {
  for (int64_t skip = random.Between(0, std::ranges::count(choices, ' ')); skip > 0; --skip) {
    choices.remove_prefix(choices.find(' ') + 1);
  }
  return std::string(choices.substr(0, choices.find(' ')));
}

constexpr std::string_view kPlainAtoms = R"(a a a b b c ab abc bca . . [ab] [^a] \w)";
constexpr std::string_view kOddAtoms =
    R"(A k K s é É ж 世 😀 \x{17f} \xe9 \141 \n \x20 \. _ 1 - { a{,2} a{01} \d \D \s \S \W \pL )"
    R"(\PL \p{Lu} \p{^Cyrillic} \pN [a-c] [Kk] [Aa] [^\n] [^é] [é-я] [^a-c\d] [[:alpha:]] [[:^upper:]k] )"
    R"([]a] [a-] [^\W] [\pL1] [\x{80}-\x{10ffff}] [^\s\S] \Qa.\E \Q\E (?s:.) \C () (?:))";
constexpr std::string_view kConditions = R"(^ $ \b \b \B \A \z (?m:^) (?m:$))";
constexpr std::string_view kOpenings = "( ( (?: (?: (?i: (?U: (?m: (?-i: (?is:";
constexpr std::string_view kRepeats = "* * + + ? ? *? +? ?? {2} {0} {0,2} {1,3} {2,} {1,2}? {0,9}";

std::string RandomPart(Random& random, int depth) {
  std::string regex;
  for (int64_t items = random.Between(depth == 0 ? 1 : 0, 4); items > 0; --items) {
    const int64_t kind = random.Between(0, 99);
    if (kind < 3) regex += Pick(random, "(?i) (?s) (?m) (?U) (?-i)");
    if (kind < 50) {
      regex += Pick(random, kPlainAtoms);
    } else if (kind < 68) {
      regex += Pick(random, kOddAtoms);
    } else if (kind < 78 || depth == 3) {
      regex += Pick(random, kConditions);
    } else {
      regex += Pick(random, kOpenings);
      regex += RandomPart(random, depth + 1) + ")";
    }
    if (random.Between(0, 2) == 0) regex += Pick(random, kRepeats);
  }
  if (random.Between(0, 3) == 0) regex += "|" + RandomPart(random, std::max(depth, 1));
  return regex;
}

std::string RandomGroups(Random& random, int depth) {
  std::string regex;
  for (int64_t items = random.Between(0, 3); items > 0; --items) {
    if (depth == 3 || random.Between(0, 9) < 5) {
      regex += Pick(random, R"(a a a b b c . [ab] ab () \b ^ $)");
    } else {
      regex += Pick(random, "( ( ( (?:");
      regex += RandomGroups(random, depth + 1) + ")";
    }
    if (random.Between(0, 1) == 0)
      regex += Pick(random, "* * * + + ? ? *? +? ?? {2} {0} {0,2} {2,}");
  }
  if (random.Between(0, 3) == 0) regex += "|" + RandomGroups(random, std::max(depth, 1));
  return regex;
}

}  // namespace

std::string RandomRegexOfGroups(Random& random) { return RandomGroups(random, 0); }

std::string RandomRegex(Random& random) { return RandomPart(random, 0); }

std::string RandomRegexRow(Random& random, int64_t characters) {
  // Last come stray bytes, cut sequences, overlong ones, a surrogate and one past U+10FFFF.
  constexpr std::string_view kOdd =
      "A B K k S \u212a \u017f é É ж Ж 世 😀 \n \n \t . _ 1 - { ] \xe9 \xc9 \xff \x80 \xe4\xb8 "
      "\xf0\x9f "
      "\xc0\xaf \xe0\x80\x80 \xf0\x80\x80\x80 \xed\xa0\x80 \xf4\x90\x80\x80";
  const int64_t odd_share = random.Between(0, 2) * 25;
  std::string row;
  for (; characters > 0; --characters) {
    row += random.Between(0, 99) < odd_share ? Pick(random, kOdd) : random.Text(1, "aaaabbc ");
  }
  return row;
}

}  // namespace warpstring
