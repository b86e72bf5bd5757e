#include "server/rpc/utf8.h"

#include <bit>
#include <cstdint>
#include <cstring>

namespace warpstring {
namespace {

bool StartsWithAsciiWord(std::string_view text) {
  uint64_t word = 0;
  if (text.size() < sizeof(word)) return false;
  std::memcpy(&word, text.data(), sizeof(word));
  return (word & 0x8080808080808080) == 0;
}

// 0 if the first character is ill-formed.
size_t FirstCharacterBytes(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = std::countl_one(lead);
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  uint32_t code = lead & (0x7F >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = (code << 6) | (next & 0x3F);
  }
  constexpr uint32_t kLeastOfSize[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kLeastOfSize[size] || code > 0x10FFFF || surrogate ? 0 : size;
}

}  // namespace

size_t ValidUtf8Bytes(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty()) {
    const size_t size = StartsWithAsciiWord(rest) ? sizeof(uint64_t) : FirstCharacterBytes(rest);
    if (size == 0) break;
    rest.remove_prefix(size);
  }
  return text.size() - rest.size();
}

}  // namespace warpstring
