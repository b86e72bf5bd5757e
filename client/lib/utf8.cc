#include "client/lib/utf8.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace warpstring::client {

size_t CharacterBytes(std::string_view bytes) {
  constexpr std::array<uint32_t, 5> kLeastCodePoint = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(bytes.front());
  const int length = std::countl_one(lead);
  if (length < 2 || length > 4 || std::ssize(bytes) < length) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = (code << 6) | (byte & 0x3F);
  }
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kLeastCodePoint[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

bool IsUtf8(std::string_view bytes) {
  // The compiler checks a whole vector of ASCII at a time, and other text slows only its own block.
  constexpr size_t kBlockBytes = 256;
  size_t at = 0;
  while (at < bytes.size()) {
    const size_t end = std::min(at + kBlockBytes, bytes.size());
    uint8_t all_bits = 0;
    for (size_t i = at; i < end; ++i) all_bits |= static_cast<uint8_t>(bytes[i]);
    if (all_bits < 0x80) at = end;
    while (at < end) {
      const size_t length =
          static_cast<uint8_t>(bytes[at]) < 0x80 ? 1 : CharacterBytes(bytes.substr(at));
      if (length == 0) return false;
      at += length;
    }
  }
  return true;
}

}  // namespace warpstring::client
