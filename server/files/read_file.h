#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace warpstring {

// The content of a regular file, through any symbolic links. It never waits for a pipe. An error
// names the path and the cause.
absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes);

}  // namespace warpstring
