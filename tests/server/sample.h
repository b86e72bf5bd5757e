#pragma once

#include <optional>
#include <string>

namespace warpstring {

// The value of one series on a metrics page. `series` has no "warpstring_", and its labels are in
// alphabetical order.
inline std::optional<double> Sample(const std::string& page, const std::string& series) {
  const std::string start = "\nwarpstring_" + series + " ";
  const size_t at = page.find(start);
  if (at == std::string::npos) return std::nullopt;
  return std::stod(page.substr(at + start.size(), 32));
}

}  // namespace warpstring
