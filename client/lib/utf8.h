#pragma once

#include <cstddef>
#include <string_view>

namespace warpstring::client {

bool IsUtf8(std::string_view bytes);

// The length of the character of two to four bytes that starts `bytes`, or 0 if there is none.
// `bytes` must not be empty.
size_t CharacterBytes(std::string_view bytes);

}  // namespace warpstring::client
