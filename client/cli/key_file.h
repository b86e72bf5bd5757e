#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace warpstring::cli {

// The key in a file or a pipe: all of its bytes, but without the line's ending if it is one line of
// text. No error holds any of them.
absl::StatusOr<std::string> ReadKeyFile(const std::string& path);

}  // namespace warpstring::cli
