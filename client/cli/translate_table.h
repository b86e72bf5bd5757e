#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace warpstring::cli {

// The 256-byte table for "FROM,TO", two lists of bytes with ranges and escapes as in tr. TO is as
// long as FROM, or one byte. Empty if the text is malformed or holds a byte above 127 unescaped,
// since mapping the bytes of a UTF-8 letter one by one would damage other letters.
std::optional<std::string> ParseTranslateTable(std::string_view text);

}  // namespace warpstring::cli
