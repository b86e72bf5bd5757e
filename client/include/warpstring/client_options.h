#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"

namespace warpstring {
namespace client {

// How a call is repeated when the server is busy or the connection breaks. Each pause is drawn
// from the upper half of a back-off that doubles.
struct RetryPolicy {
  int max_attempts = 12;  // The first included, so 1 turns retries off.
  absl::Duration initial_backoff = absl::Milliseconds(20);
  absl::Duration max_backoff = absl::Seconds(1);
};

struct CallOptions {
  // Replaces ClientOptions::timeout.
  std::optional<absl::Duration> timeout;
  // A stop request, from any thread, ends the call with CANCELLED.
  std::stop_token stop;
};

}  // namespace client

struct ClientOptions {
  // host:port, unix:PATH, or another of gRPC's target names.
  std::string address = "127.0.0.1:50051";
  // Calls take the connections in turn. More than one helps concurrent calls of megabytes each.
  int connections = 1;
  // For a whole call, with its retries. absl::InfiniteDuration() means no limit.
  absl::Duration timeout = absl::Seconds(60);
  client::RetryPolicy retry;
};

}  // namespace warpstring
