#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/access/credentials.h"
#include "server/metrics/metrics.h"
#include "server/net/address.h"
#include "server/rpc/callers.h"
#include "server/rpc/service_context.h"

namespace warpstring {

struct ListenOptions {
  std::vector<Address> addresses;
  // After about this long, a client is asked to reconnect. Its open calls go on. Zero for never.
  absl::Duration max_connection_age;
};

// Serves StringService and reflection to authenticated clients, and health to all.
class GrpcServer {
 public:
  // Adds the RPCs to `metrics`. Fails if an address is in use. The references must outlive the
  // server.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const ListenOptions& options,
                                                           const Credentials& credentials,
                                                           Callers& callers,
                                                           const ServiceContext& service,
                                                           Metrics& metrics);

  // Shuts down at once, if that has not been done.
  virtual ~GrpcServer() = default;

  // With the ports that were bound.
  virtual const std::vector<Address>& addresses() const = 0;

  // Health checks answer NOT_SERVING from now on.
  virtual void FailHealthChecks() = 0;

  // Streams take no further messages, and end when they have answered the rest.
  virtual void DrainStreams() = 0;

  // Stops listening, cancels the calls that are open at the deadline, and waits for them to end.
  virtual void Shutdown(std::chrono::steady_clock::time_point deadline) = 0;
};

}  // namespace warpstring
