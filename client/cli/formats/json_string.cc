#include "client/cli/formats/json_string.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "client/cli/formats/characters.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {
namespace {

// In step with each other. A slash is only ever read.
constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
constexpr std::string_view kEscapedBytes = "\"\\\b\f\n\r\t/";
constexpr size_t kUnitEscapeBytes = 6;

// Of the \uXXXX that starts `text`.
std::optional<uint32_t> EscapedUnit(std::string_view text) {
  if (text.size() < kUnitEscapeBytes || !text.starts_with("\\u")) return std::nullopt;
  uint32_t unit = 0;
  const char* const end = text.data() + kUnitEscapeBytes;
  if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end) return std::nullopt;
  return unit;
}

void AppendUnitEscapes(uint32_t code, std::string& out) {
  if (code >= 0x10000) {
    AppendUnitEscapes(0xD800 + ((code - 0x10000) >> 10), out);
    code = 0xDC00 + (code & 0x3FF);
  }
  out += "\\u";
  for (int shift = 12; shift >= 0; shift -= 4) out += "0123456789abcdef"[(code >> shift) & 0xF];
}

bool StartsWithSurrogate(std::string_view text) {
  return text.size() >= 3 && text[0] == '\xED' && (text[1] & 0xE0) == 0xA0 &&
         (text[2] & 0xC0) == 0x80;
}

}  // namespace

std::optional<std::string_view> UnescapeJson(std::string_view escaped, std::string& texts) {
  size_t slash = escaped.find('\\');
  if (slash == std::string_view::npos) return escaped;
  const size_t start = texts.size();
  for (; slash != std::string_view::npos; slash = escaped.find('\\')) {
    texts += escaped.substr(0, slash);
    escaped.remove_prefix(slash);
    if (std::optional<uint32_t> code = EscapedUnit(escaped)) {
      escaped.remove_prefix(kUnitEscapeBytes);
      const uint32_t next = IsHighSurrogate(*code) ? EscapedUnit(escaped).value_or(0) : 0;
      if (IsLowSurrogate(next)) {
        code = JoinSurrogates(*code, next);
        escaped.remove_prefix(kUnitEscapeBytes);
      }
      AppendCodePoint(*code, texts);
      continue;
    }
    const size_t kind =
        escaped.size() < 2 ? std::string_view::npos : kEscapeLetters.find(escaped[1]);
    if (kind == std::string_view::npos) return std::nullopt;
    texts += kEscapedBytes[kind];
    escaped.remove_prefix(2);
  }
  texts += escaped;
  return std::string_view(texts).substr(start);
}

bool AppendJsonString(std::string_view text, bool ascii_only, std::string& out) {
  const auto is_plain = [](uint8_t byte) {
    return byte >= 0x20 && byte < 0x80 && byte != '"' && byte != '\\';
  };
  bool is_valid = true;
  out += '"';
  while (!text.empty()) {
    size_t size = std::ranges::find_if_not(text, is_plain) - text.begin();
    const auto first = static_cast<uint8_t>(text.front());
    if (size > 0) {
      out += text.substr(0, size);
    } else if (first < 0x80) {
      const size_t kind = kEscapedBytes.find(text.front());
      if (kind == std::string_view::npos) {
        AppendUnitEscapes(first, out);
      } else {
        out.append("\\").push_back(kEscapeLetters[kind]);
      }
    } else {
      const bool is_surrogate = StartsWithSurrogate(text);
      size = is_surrogate ? 3 : client::CharacterBytes(text);
      is_valid &= size > 0;
      if (size > 0 && (ascii_only || is_surrogate)) {
        AppendUnitEscapes(CodePointOf(text.substr(0, size)), out);
      } else {
        out += text.substr(0, std::max<size_t>(size, 1));
      }
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  out += '"';
  return is_valid;
}

}  // namespace warpstring::cli
