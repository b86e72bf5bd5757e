#pragma once

#include "absl/status/status.h"
#include "client/cli/arguments.h"

namespace warpstring::cli {

// Checks what the options need of each other, and fills in what follows from them.
absl::Status ApplyArgumentRules(Arguments& arguments);

}  // namespace warpstring::cli
