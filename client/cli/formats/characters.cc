#include "client/cli/formats/characters.h"

#include <algorithm>
#include <clocale>
#include <cwctype>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {

void AppendCodePoint(uint32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  int following = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  out += static_cast<char>((0xFF80U >> following) | (code >> (6 * following)));
  while (following-- > 0) out += static_cast<char>(0x80 | ((code >> (6 * following)) & 0x3F));
}

uint32_t CodePointOf(std::string_view character) {
  uint32_t code = static_cast<uint8_t>(character.front()) & (0x7FU >> character.size());
  for (const char byte : character.substr(1)) code = (code << 6) | (byte & 0x3F);
  return code;
}

std::string_view TrimBlanks(std::string_view text) {
  while (!text.empty() && static_cast<uint8_t>(text.back()) <= ' ') text.remove_suffix(1);
  while (!text.empty() && static_cast<uint8_t>(text.front()) <= ' ') text.remove_prefix(1);
  return text;
}

void FoldName(std::string_view name, std::string& folded) {
  // Where the system lacks this locale, only ASCII letters fold.
  static auto* const kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  folded.clear();
  while (!name.empty()) {
    const bool is_plain = absl::ascii_isascii(name.front()) || kUnicode == nullptr;
    const size_t size = is_plain ? 0 : client::CharacterBytes(name);
    if (size == 0) {
      folded += absl::ascii_tolower(name.front());
    } else {
      const wint_t upper = towupper_l(CodePointOf(name.substr(0, size)), kUnicode);
      AppendCodePoint(towlower_l(upper, kUnicode), folded);
    }
    name.remove_prefix(std::max<size_t>(size, 1));
  }
}

std::string QuoteName(std::string_view name) {
  size_t size = std::min<size_t>(name.size(), 40);
  while (size > 0 && size < name.size() && (name[size] & 0xC0) == 0x80) --size;
  const absl::string_view shown(name.data(), size);
  const bool is_text = client::IsUtf8(name.substr(0, size));
  return absl::StrCat("'", is_text ? absl::Utf8SafeCHexEscape(shown) : absl::CHexEscape(shown),
                      size < name.size() ? "...'" : "'");
}

std::string QuoteNames(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 12;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMostShown); ++i) {
    absl::StrAppend(&list, i > 0 ? ", " : "", QuoteName(names[i]));
  }
  if (names.size() > kMostShown)
    absl::StrAppend(&list, " and ", names.size() - kMostShown, " more");
  return names.empty() ? "none" : list;
}

}  // namespace warpstring::cli
