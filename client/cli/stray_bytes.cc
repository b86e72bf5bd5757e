#include "client/cli/stray_bytes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/cli/regex_traits.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {
namespace {

// The Kelvin sign and the long s: all that Unicode folds to ASCII letters.
constexpr std::string_view kFoldToAscii[] = {"\xE2\x84\xAA", "\xC5\xBF"};

bool HasMultibyteCharacter(std::string_view line) {
  for (; !line.empty(); line.remove_prefix(1)) {
    if (!absl::ascii_isascii(line.front()) && client::CharacterBytes(line) > 0) return true;
  }
  return false;
}

bool FoldsToAscii(std::string_view line) {
  return std::ranges::any_of(kFoldToAscii, [line](std::string_view character) {
    return line.find(character) != std::string_view::npos;
  });
}

}  // namespace

StrayBytes::StrayBytes(const PatternList& patterns, const MatchFlags& flags) {
  if (!patterns.set_name.empty()) {
    non_ascii_doubt_ =
        "the line is not UTF-8, and a set on the server reads it as UTF-8 unless it is `binary` "
        "(--binary says that it is)";
  }
  const std::string mixed = "the line mixes UTF-8 with other bytes, and ";
  for (size_t index = 0; index < patterns.texts.size(); ++index) {
    const std::string& text = patterns.texts[index];
    const RegexTraits traits =
        flags.fixed_strings
            ? RegexTraits{.names_non_ascii = !std::ranges::all_of(text, absl::ascii_isascii)}
            : ScanRegex(text);
    has_wildcard_ |= traits.has_wildcard;
    if (traits.names_non_ascii && non_ascii_doubt_.empty()) {
      non_ascii_doubt_ = "the line is not UTF-8, and " + patterns.Origin(index) +
                         " looks for characters beyond ASCII";
    }
    if (traits.counts_characters && counting_doubt_.empty()) {
      counting_doubt_ = mixed + patterns.Origin(index) + " counts characters";
    }
    if ((traits.folds_case || flags.ignore_case) && folding_doubt_.empty()) {
      folding_doubt_ = mixed + "ignoring case needs Unicode for it";
    }
  }
}

void StrayBytes::DoubtEmptyMatches() {
  counting_doubt_ =
      "the line mixes UTF-8 with other bytes, and a regex matches the empty text inside characters";
}

StrayBytes::Verdict StrayBytes::Judge(std::string_view line) const {
  // As bytes, such a pattern would miss the line's valid characters too.
  if (!non_ascii_doubt_.empty()) return {.doubt = non_ascii_doubt_};
  if (!has_wildcard_) return {};
  if (!counting_doubt_.empty() && HasMultibyteCharacter(line)) return {true, counting_doubt_};
  if (!folding_doubt_.empty() && FoldsToAscii(line)) return {true, folding_doubt_};
  return {.as_bytes = true};
}

}  // namespace warpstring::cli
