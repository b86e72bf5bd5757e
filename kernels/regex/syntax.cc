// RE2 has judged the text, so this parser looks for no errors. It only has to stay in bounds.

#include "kernels/regex/syntax.h"

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "kernels/regex/context.h"
#include "kernels/unicode/re2_tables.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {
namespace {

// The compiler recurses over the tree. Each group adds three levels at most.
constexpr int kMaxGroupDepth = 100;

constexpr uint32_t kRowStart = ConditionWhere([](uint32_t l, uint32_t) { return l == kRowEdge; });
constexpr uint32_t kRowEnd = ConditionWhere([](uint32_t, uint32_t r) { return r == kRowEdge; });
constexpr uint32_t kLineStart = ConditionWhere([](uint32_t l, uint32_t) { return l <= kNewline; });
constexpr uint32_t kLineEnd = ConditionWhere([](uint32_t, uint32_t r) { return r <= kNewline; });
constexpr uint32_t kWordEdge =
    ConditionWhere([](uint32_t l, uint32_t r) { return (l == kWordByte) != (r == kWordByte); });

RegexNode Condition(uint32_t condition) {
  return {.kind = RegexNode::kCondition, .value = condition};
}

struct Flags {
  bool ignore_case = false;
  bool multi_line = false;
  bool dot_takes_newline = false;
  bool lazy = false;
};

class Parser {
 public:
  Parser(std::string_view regex, const RegexOptions& options)
      : rest_(regex), binary_(options.binary), flags_{.ignore_case = options.ignore_case} {}

  RegexSyntax Parse() && {
    syntax_.binary = binary_;
    syntax_.root = ParseChoice(0);
    return std::move(syntax_);
  }

 private:
  bool Take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  // Also drops `end`.
  std::string_view TakeUntil(std::string_view end) {
    const std::string_view taken = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(taken.size());
    Take(end);
    return taken;
  }

  uint32_t TakeRune() {
    if (rest_.empty()) return 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(rest_.data());
    const Utf8Sequence next =
        binary_ ? Utf8Sequence{bytes[0], 1} : DecodeUtf8(bytes, static_cast<int32_t>(rest_.size()));
    rest_.remove_prefix(next.bytes);
    return Min(next.rune, kMaxRune);
  }

  uint32_t TakeDigits(uint32_t base, size_t most) {
    uint32_t value = 0;
    for (; most > 0 && !rest_.empty() && absl::ascii_isxdigit(rest_[0]); --most) {
      const uint32_t digit = (rest_[0] & 15) + 9 * (rest_[0] >> 6);
      if (digit >= base) break;
      value = value * base + digit;
      rest_.remove_prefix(1);
    }
    return value;
  }

  uint32_t TakeEscaped() {
    if (!rest_.empty() && absl::ascii_isdigit(rest_[0])) return TakeDigits(8, 3);
    if (Take("x{")) {
      const uint32_t rune = TakeDigits(16, rest_.size());
      Take("}");
      return rune;
    }
    if (Take("x")) return TakeDigits(16, 2);
    const uint32_t rune = TakeRune();
    const size_t control = std::string_view("afnrtv").find(static_cast<char>(rune));
    return control != std::string_view::npos ? "\a\f\n\r\t\v"[control] : rune;
  }

  uint32_t TakeLiteral() { return Take("\\") ? TakeEscaped() : TakeRune(); }

  RuneSet Folded(const RuneSet& runes) const {
    if (!flags_.ignore_case) return runes;
    if (!binary_ || FoldsLatin1()) return WithOtherCases(runes);
    const RuneSet ascii = RuneSet::Between(0, 0x7f);
    return runes | (WithOtherCases(runes & ascii) & ascii);
  }

  // Case is ignored first, so that `(?i)[^a]` leaves out `A` too.
  RuneSet Named(const std::string& name, bool negated) const {
    const RuneSet runes = Folded(NamedClass(name));
    return negated ? ~runes : runes;
  }

  // `\d`, `\pL` and their kin.
  std::optional<RuneSet> TakeEscapedClass() {
    if (rest_.size() < 2 || rest_[0] != '\\') return std::nullopt;
    const char letter = absl::ascii_tolower(rest_[1]);
    bool negated = letter != rest_[1];
    if (std::string_view("dswp").find(letter) == std::string_view::npos) return std::nullopt;
    rest_.remove_prefix(2);
    if (letter != 'p') return Named({'\\', letter}, negated);
    syntax_.non_ascii = true;
    if (!Take("{")) return Named({'\\', 'p', '{', static_cast<char>(TakeRune()), '}'}, negated);
    negated ^= Take("^");
    return Named(absl::StrCat("\\p{", std::string(TakeUntil("}")), "}"), negated);
  }

  std::optional<RuneSet> TakePosixClass() {
    if (!rest_.starts_with("[:") || rest_.find(":]", 2) == std::string_view::npos) {
      return std::nullopt;
    }
    Take("[:");
    const bool negated = Take("^");
    return Named(absl::StrCat("[[:", std::string(TakeUntil(":]")), ":]]"), negated);
  }

  RuneSet TakeBracketed() {
    const bool negated = Take("^");
    std::vector<RuneRange> ranges;
    RuneSet named;
    for (bool first = true; !rest_.empty() && (first || !Take("]")); first = false) {
      std::optional<RuneSet> runes = TakePosixClass();
      if (!runes) runes = TakeEscapedClass();
      if (runes) {
        named = named | *runes;
        continue;
      }
      const uint32_t low = TakeLiteral();
      const uint32_t high = !rest_.starts_with("-]") && Take("-") ? TakeLiteral() : low;
      syntax_.non_ascii |= high > 0x7f;
      ranges.push_back({low, high});
    }
    const RuneSet runes = named | Folded(RuneSet(std::move(ranges)));
    return negated ? ~runes : runes;
  }

  RegexNode Runes(const RuneSet& runes) {
    RuneSet kept = binary_ ? runes & RuneSet::Between(0, 0xff) : runes;
    const auto [entry, added] = class_indexes_.emplace(kept.ranges(), syntax_.classes.size());
    if (added) syntax_.classes.push_back(std::move(kept));
    return {.kind = RegexNode::kRunes, .value = entry->second};
  }

  RegexNode Literal(uint32_t rune) {
    syntax_.non_ascii |= rune > 0x7f;
    return Runes(Folded(RuneSet::Between(rune, rune)));
  }

  // RE2 reads a count with a leading zero, or one of ten digits, as plain text.
  std::optional<int> TakeCount() {
    const size_t digits = Min(rest_.find_first_not_of("0123456789"), rest_.size());
    if (digits == 0 || digits > 9 || (digits > 1 && rest_[0] == '0')) return std::nullopt;
    return static_cast<int>(TakeDigits(10, digits));
  }

  std::optional<std::pair<int, int>> TakeBounds() {
    if (Take("*")) return {{0, RegexNode::kUnbounded}};
    if (Take("+")) return {{1, RegexNode::kUnbounded}};
    if (Take("?")) return {{0, 1}};
    const std::string_view whole = rest_;
    if (const std::optional<int> min = Take("{") ? TakeCount() : std::nullopt) {
      if (Take("}")) return {{*min, *min}};
      if (Take(",}")) return {{*min, RegexNode::kUnbounded}};
      const std::optional<int> max = Take(",") ? TakeCount() : std::nullopt;
      if (max && Take("}")) return {{*min, *max}};
    }
    rest_ = whole;
    return std::nullopt;
  }

  // After `(?`. Returns whether a group follows; if not, the flags last until the outer one ends.
  bool TakeFlags() {
    for (bool on = true; !rest_.empty();) {
      const uint32_t letter = TakeRune();
      if (letter == ':' || letter == ')') return letter == ':';
      if (letter == '-') on = false;
      if (letter == 'i') flags_.ignore_case = on;
      if (letter == 'm') flags_.multi_line = on;
      if (letter == 's') flags_.dot_takes_newline = on;
      if (letter == 'U') flags_.lazy = on;
    }
    return false;
  }

  void GiveUp() {
    syntax_.too_deep = true;
    // What is left still counts for these two.
    for (bool escaped = false; !rest_.empty();) {
      const uint32_t rune = TakeRune();
      syntax_.non_ascii |= rune > 0x7f;
      if (syntax_.open_quote) {
        syntax_.open_quote = rune != '\\' || !Take("E");
      } else {
        syntax_.open_quote = escaped && rune == 'Q';
        escaped = !escaped && rune == '\\';
      }
    }
  }

  void TakeGroup(int depth, std::vector<RegexNode>& items) {
    const Flags outer = flags_;
    bool captures = true;
    if (Take("?P<") || Take("?<")) {
      TakeUntil(">");
    } else if (Take("?")) {
      if (!TakeFlags()) return;
      captures = false;
    }
    if (depth >= kMaxGroupDepth) return GiveUp();
    const uint32_t group = captures ? groups_++ : 0;
    items.push_back(ParseChoice(depth + 1));
    if (captures) {
      items.back().first_group = group;
      ++items.back().group_count;
    }
    Take(")");
    flags_ = outer;
  }

  void TakeQuoted(std::vector<RegexNode>& items) {
    while (!Take("\\E")) {
      syntax_.open_quote = rest_.empty();
      if (syntax_.open_quote) return;
      items.push_back(Literal(TakeRune()));
    }
  }

  RegexNode TakeAtom() {
    if (Take("^")) return Condition(flags_.multi_line ? kLineStart : kRowStart);
    if (Take("$")) return Condition(flags_.multi_line ? kLineEnd : kRowEnd);
    if (Take("\\A")) return Condition(kRowStart);
    if (Take("\\z")) return Condition(kRowEnd);
    if (Take("\\b")) return Condition(kWordEdge);
    if (Take("\\B")) return Condition(kAlways & ~kWordEdge);
    if (Take("\\C")) return binary_ ? Runes(~RuneSet()) : RegexNode{.kind = RegexNode::kAnyByte};
    if (Take("."))
      return Runes(flags_.dot_takes_newline ? ~RuneSet() : ~RuneSet::Between('\n', '\n'));
    if (Take("[")) return Runes(TakeBracketed());
    if (const std::optional<RuneSet> runes = TakeEscapedClass()) return Runes(*runes);
    return Literal(TakeLiteral());
  }

  RegexNode ParseSequence(int depth) {
    std::vector<RegexNode> items;
    size_t repeated = 0;  // How many items there were at the last repeat.
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      if (const auto bounds = items.empty() ? std::nullopt : TakeBounds()) {
        // `a*(?i)*(?i)*` nests without a group.
        if (std::exchange(repeated, items.size()) == items.size()) GiveUp();
        RegexNode repeat = {.kind = RegexNode::kRepeat,
                            .min = bounds->first,
                            .max = bounds->second,
                            .greedy = Take("?") == flags_.lazy};
        repeat.children.push_back(std::move(items.back()));
        items.back() = std::move(repeat);
      } else if (Take("(")) {
        TakeGroup(depth, items);
      } else if (Take("\\Q")) {
        TakeQuoted(items);
      } else {
        items.push_back(TakeAtom());
      }
    }
    if (items.size() == 1) return std::move(items.front());
    return {.children = std::move(items)};
  }

  RegexNode ParseChoice(int depth) {
    RegexNode choice = {.kind = RegexNode::kChoice};
    do {
      choice.children.push_back(ParseSequence(depth));
    } while (Take("|"));
    if (choice.children.size() == 1) return std::move(choice.children.front());
    return choice;
  }

  std::string_view rest_;
  bool binary_;
  Flags flags_;
  uint32_t groups_ = 0;
  RegexSyntax syntax_;
  std::map<std::vector<RuneRange>, uint32_t> class_indexes_;
};

}  // namespace

RegexSyntax ParseRegex(std::string_view regex, const RegexOptions& options) {
  RegexSyntax syntax = Parser(regex, options).Parse();
  if (options.whole_word) {
    RegexNode bounded;
    bounded.children.push_back(Condition(kWordEdge));
    bounded.children.push_back(std::move(syntax.root));
    bounded.children.push_back(Condition(kWordEdge));
    syntax.root = std::move(bounded);
  }
  return syntax;
}

}  // namespace warpstring
