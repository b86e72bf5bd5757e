#include "server/app/byte_size.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace warpstring {
namespace {

struct Unit {
  const char* name;
  int64_t bytes;
};

// FormatByteSize takes the first that divides, so it never gets past "B".
constexpr Unit kUnits[] = {{"TiB", int64_t{1} << 40},
                           {"GiB", int64_t{1} << 30},
                           {"MiB", int64_t{1} << 20},
                           {"KiB", int64_t{1} << 10},
                           {"B", 1},
                           {"", 1},
                           {"KB", 1'000},
                           {"MB", 1'000'000},
                           {"GB", 1'000'000'000},
                           {"TB", 1'000'000'000'000}};

}  // namespace

std::optional<int64_t> ParseByteSize(const std::string& text) {
  const absl::string_view all = text;
  const size_t digits = std::min(all.find_first_not_of("0123456789"), all.size());
  int64_t count = 0;
  if (!absl::SimpleAtoi(all.substr(0, digits), &count)) return std::nullopt;
  const absl::string_view name = absl::StripLeadingAsciiWhitespace(all.substr(digits));
  for (const Unit& unit : kUnits) {
    if (absl::EqualsIgnoreCase(name, unit.name) &&
        count <= std::numeric_limits<int64_t>::max() / unit.bytes) {
      return count * unit.bytes;
    }
  }
  return std::nullopt;
}

std::string FormatByteSize(int64_t bytes) {
  if (bytes == 0) return "0";
  const Unit& unit =
      *std::ranges::find_if(kUnits, [&](const Unit& each) { return bytes % each.bytes == 0; });
  return absl::StrCat(bytes / unit.bytes, unit.name);
}

}  // namespace warpstring
