#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "server/app/backends.h"
#include "server/app/options.h"

namespace warpstring {

using BackendOpener = std::function<absl::StatusOr<Backends>(const ServerOptions&)>;

// Serves until SIGTERM, SIGINT or a failure, drains, and returns the exit status. If work will not
// stop within the drain time, it ends the process itself. Call it before any thread starts, as
// threads inherit the signal mask.
int ServeUntilStopped(const ServerOptions& options, const BackendOpener& open = OpenBackends);

}  // namespace warpstring
