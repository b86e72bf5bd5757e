#pragma once

#include <string_view>

namespace warpstring::client {

bool IsUtf8(std::string_view bytes);

}  // namespace warpstring::client
