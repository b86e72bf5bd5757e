#include "client/cli/translate_table.h"

#include <cstdint>
#include <numeric>

#include "client/cli/numbers.h"

namespace warpstring::cli {
namespace {

std::optional<uint8_t> TakeEscape(std::string_view& text) {
  constexpr std::string_view kNames = "tnr\\,-";
  constexpr std::string_view kBytes = "\t\n\r\\,-";
  if (text.size() >= 3 && text.front() == 'x') {
    const std::optional<uint64_t> byte = ParseUnsigned("0" + std::string(text.substr(0, 3)));
    text.remove_prefix(3);
    return byte;
  }
  const size_t index = text.empty() ? std::string_view::npos : kNames.find(text.front());
  if (index == std::string_view::npos) return std::nullopt;
  text.remove_prefix(1);
  return kBytes[index];
}

std::optional<uint8_t> TakeByte(std::string_view& text) {
  const auto byte = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (byte == '\\') return TakeEscape(text);
  if (byte > 127) return std::nullopt;
  return byte;
}

// Stops at a comma or the end. Empty if the list is malformed.
std::string TakeList(std::string_view& text) {
  std::string bytes;
  while (!text.empty() && text.front() != ',') {
    const std::optional<uint8_t> first = TakeByte(text);
    std::optional<uint8_t> last = first;
    if (text.size() >= 2 && text[0] == '-' && text[1] != ',') {
      text.remove_prefix(1);
      last = TakeByte(text);
    }
    if (!first.has_value() || !last.has_value() || *last < *first) return "";
    for (int byte = *first; byte <= *last; ++byte) bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

std::optional<std::string> ParseTranslateTable(std::string_view text) {
  const std::string from = TakeList(text);
  if (from.empty() || text.empty()) return std::nullopt;
  text.remove_prefix(1);
  std::string to = TakeList(text);
  if (to.size() == 1) to.resize(from.size(), to.front());
  if (!text.empty() || to.size() != from.size()) return std::nullopt;

  std::string table(256, '\0');
  std::iota(table.begin(), table.end(), 0);
  for (size_t i = 0; i < from.size(); ++i) table[static_cast<uint8_t>(from[i])] = to[i];
  return table;
}

}  // namespace warpstring::cli
