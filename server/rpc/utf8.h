#pragma once

#include <cstddef>
#include <string_view>

namespace warpstring {

// The length of the longest prefix that is well-formed UTF-8, as protobuf's strings must be: no
// overlong form, surrogate, or code point past U+10FFFF.
size_t ValidUtf8Bytes(std::string_view text);

}  // namespace warpstring
