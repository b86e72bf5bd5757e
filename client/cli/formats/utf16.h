#pragma once

#include <string_view>

#include "client/cli/formats/decoder.h"

namespace warpstring::cli {

// Finds UTF-16 with a byte order mark. The decoder gives UTF-8 without one.
Sniff SniffUtf16(std::string_view start);

// UTF-16 with no byte order mark is valid UTF-8 if its text is ASCII, and no pattern or column's
// name would match it.
bool StartsLikeUtf16(std::string_view text);

}  // namespace warpstring::cli
