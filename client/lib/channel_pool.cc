#include "client/lib/channel_pool.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <chrono>
#include <random>

#include "absl/time/clock.h"

namespace warpstring::client {
namespace {

constexpr char kServingReplicas[] =
    R"({"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}})";
constexpr char kAnyReplica[] = R"({"loadBalancingConfig": [{"round_robin": {}}]})";

bool IsLoopback(const std::string& target) {
  return target.starts_with("127.") || target.starts_with("localhost:") ||
         target.starts_with("[::1]:");
}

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

ChannelPool::ChannelPool(const std::vector<std::string>& targets, const ClientOptions& options,
                         const TlsFiles& tls)
    : lanes_(options.connections) {
  const auto credentials = MakeCredentials(options, tls);
  std::random_device random;
  for (Lane& lane : lanes_) {
    lane.turn = random();  // Clients that start together must not all start on one replica.
    for (const std::string& target : targets) {
      lane.serving.push_back(Open(target, kServingReplicas, options, credentials));
      lane.any.push_back(Open(target, kAnyReplica, options, credentials));
    }
  }
}

ChannelPool::Choice ChannelPool::Choose(const CallLimit& limit) const {
  const Lane& lane = lanes_[next_lane_++ % lanes_.size()];
  const size_t turn = lane.turn++;
  for (const std::vector<Route>* routes : {&lane.serving, &lane.any}) {
    if (const Route* route = WaitForConnected(*routes, turn, limit)) return {true, {route}};
  }
  HurryReconnection(lane);
  Choice choice;
  for (const Route& route : lane.any) choice.routes.push_back(&route);
  return choice;
}

// A name with no replica behind it fails to resolve, and gRPC then backs off for up to two minutes,
// which no setting shortens.
void ChannelPool::HurryReconnection(const Lane& lane) const {
  const int64_t second = absl::ToUnixSeconds(absl::Now());
  if (hurried_second_.exchange(second) != second) {
    for (const Lane& each : lanes_) {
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
