#pragma once

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "warpstring/v1/hash.pb.h"

namespace warpstring::cli {

// The request that a command's options give, without rows or steps.
absl::StatusOr<v1::HashRequest> MakeHashRequest(const Arguments& arguments);
absl::StatusOr<v1::HashWindowsRequest> MakeWindowsRequest(const Arguments& arguments);

}  // namespace warpstring::cli
