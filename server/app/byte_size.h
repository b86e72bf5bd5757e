#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace warpstring {

// Reads a whole number with an optional unit, in either case: B; KB, MB, GB and TB, which are
// powers of 1000; or KiB, MiB, GiB and TiB. Empty if the text is anything else, or overflows.
std::optional<int64_t> ParseByteSize(const std::string& text);

// Exact, in the largest binary unit that allows it: "64MiB".
std::string FormatByteSize(int64_t bytes);

}  // namespace warpstring
