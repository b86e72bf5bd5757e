#include "server/rpc/utf8.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "kernels/unicode/utf8.h"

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
  const Utf8Sequence sequence = DecodeUtf8(reinterpret_cast<const uint8_t*>(text.data()),
                                           static_cast<int32_t>(std::min<size_t>(text.size(), 4)));
  return sequence.valid() ? sequence.bytes : 0;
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
