#include "tests/support/test_data.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace warpstring {

std::optional<std::string> ReadTestData(std::string_view path) {
  const char* chosen = std::getenv("WARPSTRING_TEST_DATA");
  const std::filesystem::path folder = chosen != nullptr ? chosen : "../shared/data";
  if (!std::filesystem::is_directory(folder)) return std::nullopt;
  const std::ifstream file(folder / path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << folder / path;
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

std::vector<std::string> LinesOf(std::string_view text) {
  std::vector<std::string> lines(1);
  for (const char byte : text) {
    if (byte != '\n') {
      lines.back() += byte;
      continue;
    }
    if (lines.back().ends_with('\r')) lines.back().pop_back();
    lines.emplace_back();
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

std::string FromHex(std::string_view digits) {
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(digits.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

}  // namespace warpstring
