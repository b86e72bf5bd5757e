#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "client/lib/call_limit.h"
#include "client/lib/credentials.h"
#include "warpstring/client_options.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace warpstring::client {

struct Route {
  std::string target;
  std::shared_ptr<grpc::Channel> channel;
};

// The channels to all targets, for one set of TLS files. Within a target, gRPC's round robin picks
// among the replicas that say they are serving. A gRPC channel has only one name to resolve, so the
// turns between targets are taken here. Thread-safe.
class ChannelPool {
 public:
  // Its routes live as long as the pool.
  struct Choice {
    bool connected = false;
    // One that is connected, or else one for each target, where a call fails with the cause.
    std::vector<const Route*> routes;
  };

  // Connects to nothing yet.
  ChannelPool(const std::vector<std::string>& targets, const ClientOptions& options,
              const TlsFiles& tls);

  // Where the next attempt goes. Blocks, within `limit`, while no target is connected and some are
  // still trying.
  Choice Choose(const CallLimit& limit) const;

 private:
  // One connection to each replica.
  struct Lane {
    std::vector<Route> serving;
    // Ignores health, and stays unconnected until no replica is serving. A draining one may still
    // take calls, and behind a proxy the answer about health is that of only one replica.
    std::vector<Route> any;
    mutable std::atomic<size_t> turn = 0;
  };

  void HurryReconnection(const Lane& lane) const;

  std::vector<Lane> lanes_;
  mutable std::atomic<size_t> next_lane_ = 0;
  mutable std::atomic<int64_t> hurried_second_ = 0;
};

}  // namespace warpstring::client
