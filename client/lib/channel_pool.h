#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "client/lib/call_limit.h"
#include "client/lib/credentials.h"
#include "warpstring/client_options.h"

namespace grpc {
class Channel;
class ChannelCredentials;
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
    // While it lives, other large calls prefer another connection.
    std::shared_ptr<void> occupancy;
  };

  // Connects to nothing yet.
  ChannelPool(std::vector<std::string> targets, ClientOptions options, const TlsFiles& tls);

  // Where the next attempt goes. Blocks, within `limit`, while no target is connected and some are
  // still trying.
  Choice Choose(const CallLimit& limit, size_t request_bytes = 0) const;

 private:
  // One connection to each replica.
  struct Lane {
    std::vector<Route> serving;
    // Ignores health, and stays unconnected until no replica is serving. A draining one may still
    // take calls, and behind a proxy the answer about health is that of only one replica.
    std::vector<Route> any;
    std::atomic<size_t> turn = 0;
    int large_calls = 0;  // Guarded by mutex_.
    std::once_flag opening;
    std::atomic<bool> is_open = false;
  };

  Lane& PickLane(size_t request_bytes, Choice& choice) const;
  void OpenLane(Lane& lane) const;
  void HurryReconnection(const Lane& lane) const;

  const std::vector<std::string> targets_;
  const ClientOptions options_;
  const std::shared_ptr<grpc::ChannelCredentials> credentials_;
  mutable std::mutex mutex_;
  mutable std::vector<Lane> lanes_;  // Each is opened by its first call.
  mutable std::atomic<size_t> next_lane_ = 0;
  mutable std::atomic<int64_t> hurried_second_ = 0;
};

}  // namespace warpstring::client
