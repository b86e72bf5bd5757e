#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace warpstring::client {

// Splits ClientOptions::address into gRPC target names. There is at least one, and none repeats.
absl::StatusOr<std::vector<std::string>> ParseTargets(const std::string& address);

bool IsLoopback(const std::string& target);
bool IsUnix(const std::string& target);

}  // namespace warpstring::client
