#pragma once

#include <string>

#include "warpstring/client_options.h"

namespace warpstring::client {

// What to tell a user for whom no connection to `target` could be made. `cause` is gRPC's message.
std::string ExplainNoConnection(const std::string& target, const ClientOptions& options,
                                const std::string& cause);

}  // namespace warpstring::client
