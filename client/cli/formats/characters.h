#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace warpstring::cli {

constexpr bool IsHighSurrogate(uint32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
constexpr bool IsLowSurrogate(uint32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
constexpr uint32_t JoinSurrogates(uint32_t high, uint32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

// A surrogate takes three bytes, like its neighbours.
void AppendCodePoint(uint32_t code, std::string& out);
// Of one character of two to four bytes.
uint32_t CodePointOf(std::string_view character);

// Without spaces and control characters at its ends. What is left still points into `text`.
std::string_view TrimBlanks(std::string_view text);

// Sets `folded` to what all spellings of a column's name in any letter case have in common.
void FoldName(std::string_view name, std::string& folded);

// For a message: in quotes, escaped, and cut if it is long.
std::string QuoteName(std::string_view name);
std::string QuoteNames(const std::vector<std::string>& names);

}  // namespace warpstring::cli
