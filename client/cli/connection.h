#pragma once

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "warpstring/client_options.h"

namespace warpstring::cli {

// The address, timeout, TLS, token and shared memory that the flags and their variables give.
absl::StatusOr<ClientOptions> ConnectionOptions(const Arguments& arguments);

}  // namespace warpstring::cli
