#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "server/files/descriptor.h"

namespace warpstring {

// The one message that a client sends to the socket.
struct Greeting {
  absl::Status status;            // Whether it keeps to the protocol.
  std::vector<Descriptor> files;  // All that came with it: exactly one if it does.
};

// Call it when the connection is readable. Empty if the client left without a word.
std::optional<Greeting> ReceiveGreeting(int connection);

}  // namespace warpstring
