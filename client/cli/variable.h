#pragma once

#include <cstdlib>
#include <string>

namespace warpstring::cli {

// Of the environment. Empty if it is not set.
inline std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace warpstring::cli
