#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpstring {

// A file under WARPSTRING_TEST_DATA, or nothing if that folder is absent: the test then skips.
std::optional<std::string> ReadTestData(std::string_view path);

inline constexpr char kNoTestData[] = "no test data: set WARPSTRING_TEST_DATA";

// Without their LF or CRLF.
std::vector<std::string> LinesOf(std::string_view text);

std::string FromHex(std::string_view digits);

}  // namespace warpstring
