#include "client/cli/regex_traits.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"

namespace warpstring::cli {
namespace {

constexpr std::string_view kLowerCase = "abcdefghijklmnopqrstuvwxyz";

bool HasPunctuationAtAnEnd(std::string_view regex) {
  if (regex.empty()) return false;
  const auto is_plain = [](char c) {
    return absl::ascii_ispunct(c) &&
           std::string_view("\\.[](){}|*+?^$_").find(c) == std::string_view::npos;
  };
  const auto is_escaped = [](std::string_view pair) {
    return pair.size() == 2 && pair[0] == '\\' && absl::ascii_ispunct(pair[1]) && pair[1] != '_';
  };
  return is_plain(regex.front()) || is_plain(regex.back()) || is_escaped(regex.substr(0, 2)) ||
         is_escaped(regex.substr(regex.size() - std::min<size_t>(regex.size(), 2)));
}

class Scanner {
 public:
  explicit Scanner(std::string_view regex) : rest_(regex) {}

  RegexTraits Run() {
    traits_.names_non_ascii = !std::ranges::all_of(rest_, absl::ascii_isascii);
    traits_.has_punctuation_at_an_end = HasPunctuationAtAnEnd(rest_);
    while (!rest_.empty()) {
      if (Eat("\\Q")) {
        SkipPast("\\E");
      } else if (Eat("(?P<") || Eat("(?<")) {
        SkipPast(">");
      } else if (Eat("(?")) {
        ReadFlags();
      } else if (ReadAtom()) {
        traits_.has_wildcard = true;
        traits_.counts_characters |= !EatRun();
      }
    }
    traits_.counts_characters |= traits_.has_wildcard && may_stop_anywhere_;
    return traits_;
  }

 private:
  bool Eat(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char Take() {
    if (rest_.empty()) return '\0';
    const char next = rest_.front();
    rest_.remove_prefix(1);
    return next;
  }

  void SkipPast(std::string_view end) {
    rest_.remove_prefix(std::min(rest_.find(end), rest_.size()));
    Eat(end);
  }

  void ReadFlags() {
    while (!rest_.empty() && (absl::ascii_isalpha(rest_.front()) || rest_.front() == '-')) {
      const char flag = Take();
      traits_.folds_case |= flag == 'i';
      may_stop_anywhere_ |= flag == 'U';
    }
  }

  // These three return whether they read a wildcard.
  bool ReadAtom() {
    traits_.has_grep_word_edge |= rest_.starts_with("\\<") || rest_.starts_with("\\>");
    const char first = Take();
    if (first == '\\') return ReadEscape();
    return first == '[' ? ReadClass() : first == '.';
  }

  bool ReadEscape() {
    if (!rest_.empty() && absl::ascii_isdigit(rest_.front())) {
      NoteNumber(rest_.substr(0, 3), 8);
      return false;
    }
    const char letter = Take();
    if (letter == 'x') NoteNumber(Eat("{") ? rest_ : rest_.substr(0, 2), 16);
    traits_.names_non_ascii |= letter == 'p' || letter == 'P';
    may_stop_anywhere_ |= letter == 'B';
    return letter == 'S' || letter == 'W' || letter == 'D' || letter == 'C';
  }

  bool ReadClass() {
    bool is_wildcard = Eat("^");
    Eat("]");  // Here it is a member.
    while (!rest_.empty() && !Eat("]")) {
      if (const size_t size = NamedClassBytes(); size > 0) {
        is_wildcard |= rest_.starts_with("[:^");
        rest_.remove_prefix(size);
      } else if (Take() == '\\') {
        is_wildcard |= ReadEscape();
      }
    }
    return is_wildcard;
  }

  // Of the `[:alpha:]` or `[:^alpha:]` that comes next, or 0.
  size_t NamedClassBytes() const {
    if (!rest_.starts_with("[:")) return 0;
    const size_t end = rest_.find_first_not_of(kLowerCase, rest_.starts_with("[:^") ? 3 : 2);
    return end != std::string_view::npos && rest_.substr(end).starts_with(":]") ? end + 2 : 0;
  }

  void NoteNumber(std::string_view digits, int base) {
    uint32_t code = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), code, base);
    traits_.names_non_ascii |= code > 0x7F;
  }

  // Whether what follows a wildcard makes it take whole characters, even when it takes bytes. `+?`
  // is content with a character's first byte, unless a plain character must come next.
  bool EatRun() {
    if (Eat("*")) return true;
    if (!Eat("+")) return false;
    if (!Eat("?")) return true;
    constexpr std::string_view kOperators = "\\.[(){|*+?^";
    constexpr std::string_view kMayDrop = "*?{(\\";
    return !rest_.empty() && kOperators.find(rest_[0]) == std::string_view::npos &&
           (rest_.size() == 1 || kMayDrop.find(rest_[1]) == std::string_view::npos);
  }

  std::string_view rest_;
  RegexTraits traits_;
  // `(?U)` makes every run lazy, and `\B` holds between the bytes of a character.
  bool may_stop_anywhere_ = false;
};

}  // namespace

RegexTraits ScanRegex(std::string_view regex) { return Scanner(regex).Run(); }

}  // namespace warpstring::cli
