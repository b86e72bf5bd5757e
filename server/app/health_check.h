#pragma once

#include "absl/status/status.h"
#include "server/net/address.h"

namespace warpstring {

// Asks /readyz of the server on this machine that has `metrics_listen` as its --metrics-listen.
// An error says why it is not ready. Takes a few seconds at most.
absl::Status CheckHealth(const Address& metrics_listen);

}  // namespace warpstring
