#include "client/lib/channel_pool.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <utility>

#include "absl/time/clock.h"
#include "client/lib/targets.h"

namespace warpstring::client {
namespace {

constexpr char kServingReplicas[] =
    R"({"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}})";
constexpr char kAnyReplica[] = R"({"loadBalancingConfig": [{"round_robin": {}}]})";

// gRPC reads and writes a connection on one thread at a time, and gains little beyond eight.
constexpr int kAutomaticLanes = 8;
constexpr size_t kLargeRequestBytes = size_t{128} << 10;

std::shared_ptr<grpc::ChannelCredentials> MakeCredentials(const ClientOptions& options,
                                                          const TlsFiles& tls) {
  if (!options.tls.has_value()) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials(
      {.pem_root_certs = tls.ca, .pem_private_key = tls.key, .pem_cert_chain = tls.cert});
}

Route Open(const std::string& target, const char* service_config, const ClientOptions& options,
           const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(service_config);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetMaxReceiveMessageSize(-1);
  // Channels with equal arguments would otherwise share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Calls fail at once while gRPC waits to reconnect, which by default lasts up to two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A name is looked up again when a connection ends. The default pause of 30 s between look-ups
  // is long enough for a rolling update to replace every replica.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // Drops the connection to a machine that has vanished, once sent bytes go unacknowledged for the
  // timeout. That takes pings being on, and servers refuse more than one in five minutes.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 360'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  // gRPC would send even loopback traffic to the environment's https_proxy.
  if (IsLoopback(target)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (options.tls.has_value() && !options.tls->server_name.empty()) {
    arguments.SetSslTargetNameOverride(options.tls->server_name);
  }
  return {target, grpc::CreateCustomChannel(target, credentials, arguments)};
}

// Waiting on one channel also lets gRPC serve the others' sockets.
void WaitBriefly(const Route& route, grpc_connectivity_state state) {
  route.channel->WaitForStateChange(
      state, std::chrono::system_clock::now() + std::chrono::milliseconds(10));
}

// Null once all have failed, or at the limit.
const Route* WaitForConnected(const std::vector<Route>& routes, size_t turn,
                              const CallLimit& limit) {
  while (true) {
    std::vector<const Route*> connected;
    const Route* trying = nullptr;
    grpc_connectivity_state trying_state = GRPC_CHANNEL_IDLE;
    for (const Route& route : routes) {
      const grpc_connectivity_state state = route.channel->GetState(/*try_to_connect=*/true);
      if (state == GRPC_CHANNEL_READY) {
        connected.push_back(&route);
      } else if (state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING) {
        trying = &route;
        trying_state = state;
      }
    }
    if (!connected.empty()) return connected[turn % connected.size()];
    if (trying == nullptr || limit.stop.stop_requested() || absl::Now() >= limit.deadline) {
      return nullptr;
    }
    WaitBriefly(*trying, trying_state);
  }
}

}  // namespace

ChannelPool::ChannelPool(std::vector<std::string> targets, ClientOptions options,
                         const TlsFiles& tls)
    : targets_(std::move(targets)),
      options_(std::move(options)),
      credentials_(MakeCredentials(options_, tls)),
      lanes_(options_.connections.value_or(kAutomaticLanes)) {}

ChannelPool::Choice ChannelPool::Choose(const CallLimit& limit, size_t request_bytes) const {
  Choice choice;
  Lane& lane = PickLane(request_bytes, choice);
  std::call_once(lane.opening, [&] { OpenLane(lane); });
  const size_t turn = lane.turn++;
  for (const std::vector<Route>* routes : {&lane.serving, &lane.any}) {
    if (const Route* route = WaitForConnected(*routes, turn, limit)) {
      choice.connected = true;
      choice.routes = {route};
      return choice;
    }
  }
  HurryReconnection(lane);
  for (const Route& route : lane.any) choice.routes.push_back(&route);
  return choice;
}

ChannelPool::Lane& ChannelPool::PickLane(size_t request_bytes, Choice& choice) const {
  if (options_.connections.has_value()) return lanes_[next_lane_++ % lanes_.size()];
  if (request_bytes < kLargeRequestBytes) return lanes_.front();
  const std::scoped_lock lock(mutex_);
  Lane& idlest = *std::ranges::min_element(lanes_, {}, &Lane::large_calls);
  ++idlest.large_calls;
  choice.occupancy = std::shared_ptr<Lane>(&idlest, [this](Lane* lane) {
    const std::scoped_lock leaving(mutex_);
    --lane->large_calls;
  });
  return idlest;
}

void ChannelPool::OpenLane(Lane& lane) const {
  // Clients that start together must not all start on one replica.
  lane.turn = std::random_device()();
  for (const std::string& target : targets_) {
    lane.serving.push_back(Open(target, kServingReplicas, options_, credentials_));
    lane.any.push_back(Open(target, kAnyReplica, options_, credentials_));
  }
  lane.is_open = true;
}

// A name with no replica behind it fails to resolve, and gRPC then backs off for up to two minutes,
// which no setting shortens.
void ChannelPool::HurryReconnection(const Lane& lane) const {
  const int64_t second = absl::ToUnixSeconds(absl::Now());
  if (hurried_second_.exchange(second) != second) {
    for (const Lane& each : lanes_) {
      if (!each.is_open) continue;
      for (const std::vector<Route>* routes : {&each.serving, &each.any}) {
        for (const Route& route : *routes) {
          grpc::experimental::ChannelResetConnectionBackoff(route.channel.get());
        }
      }
    }
  }
  WaitBriefly(lane.any.front(), GRPC_CHANNEL_TRANSIENT_FAILURE);
}

}  // namespace warpstring::client
