#include "server/rpc/grpc_server.h"

#include <grpcpp/ext/health_check_service_server_builder_option.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <deque>
#include <map>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/files/poller.h"
#include "server/net/shedder.h"
#include "server/rpc/bit_streams.h"
#include "server/rpc/channel_settings.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/codecs/distance.h"
#include "server/rpc/codecs/min_hash.h"
#include "server/rpc/health.h"
#include "server/rpc/ports.h"
#include "server/rpc/reflection.h"
#include "server/rpc/streams.h"
#include "server/rpc/unary_reactor.h"
#include "warpstring/v1/string_service.grpc.pb.h"

namespace warpstring {
namespace {

using Generated = v1::StringService;

// A connection that holds one of --max-connections and is no use is closed: one that is silent from
// the start, and one with no call.
constexpr int kHandshakeMillis = 20'000;
constexpr int kIdleConnectionMillis = 600'000;

// Beyond this many on one connection, gRPC makes a client wait in place of our refusing it.
constexpr int kSpareCallsOnAConnection = 64;

// StringService and health, with handlers that take raw bytes and begin at a call's headers.
class Handlers final : public grpc::Service {
 public:
  Handlers(Reception& reception, OpenStreams& streams, Health& health, Metrics& metrics)
      : reception_(reception), streams_(streams), metrics_(metrics) {
    using Request = v1::StreamRequest;
    AddOperation("Transform", Request::kTransformFieldNumber, MakeTransformCodec);
    AddOperation("Search", Request::kSearchFieldNumber, MakeSearchCodec);
    AddOperation("Hash", Request::kHashFieldNumber, MakeHashCodec);
    AddOperation("HashWindows", Request::kHashWindowsFieldNumber, MakeHashWindowsCodec);
    AddOperation("MinHash", Request::kMinHashFieldNumber, MakeMinHashCodec);
    AddOperation("EditDistance", Request::kEditDistanceFieldNumber, MakeEditDistanceCodec);
    AddOperation("Nearest", Request::kNearestFieldNumber, MakeNearestCodec);
    AddOperation("Multiply", Request::kMultiplyFieldNumber, MakeMultiplyCodec);
    AddUnary({metrics.AddMethod("GetServerInfo", /*runs_jobs=*/false), nullptr});
    AddStream(metrics.AddMethod("EditBits", /*runs_jobs=*/true), NewBitStream);
    AddStream(metrics.AddMethod("Stream", /*runs_jobs=*/false),
              [this](OpenStream::Basis& basis) { return NewMessageStream(basis, operations_); });
    AddHealth("Check", health, &Health::Check);
    AddHealth("Watch", health, &Health::Watch);
  }

 private:
  using Bytes = grpc::ByteBuffer;
  using Context = grpc::CallbackServerContext;
  using Rpc = grpc::internal::RpcServiceMethod;

  void AddOperation(const std::string& name, int field, std::unique_ptr<Codec> (*make_codec)()) {
    const Method method = {metrics_.AddMethod(name, /*runs_jobs=*/true), make_codec};
    operations_.emplace(field, method);
    AddUnary(method);
  }

  void AddUnary(const Method& method) {
    Add(method.metrics, Rpc::CLIENT_STREAMING,
        new grpc::internal::CallbackClientStreamingHandler<Bytes, Bytes>(
            [this, method](Context* context, Bytes* response) {
              return ServeUnary(reception_, method, *context, *response);
            }));
  }

  template <typename Make>
  void AddStream(MethodMetrics& metrics, Make make) {
    Add(metrics, Rpc::BIDI_STREAMING,
        new grpc::internal::CallbackBidiHandler<Bytes, Bytes>(
            [this, &metrics, make](Context* context) {
              return streams_.Open(*context, metrics, make);
            }));
  }

  void AddHealth(const std::string& name, Health& health,
                 StreamReactor* (Health::*serve)(Context&)) {
    AddPath("/grpc.health.v1.Health/" + name, Rpc::BIDI_STREAMING,
            new grpc::internal::CallbackBidiHandler<Bytes, Bytes>(
                [&health, serve](Context* context) { return (health.*serve)(*context); }));
  }

  void Add(const MethodMetrics& metrics, Rpc::RpcType type,
           grpc::internal::MethodHandler* handler) {
    AddPath(absl::StrCat("/", Generated::service_full_name(), "/", std::string(metrics.name())),
            type, handler);
  }

  // As generated code does.
  void AddPath(std::string path, Rpc::RpcType type, grpc::internal::MethodHandler* handler) {
    AddMethod(new Rpc(paths_.emplace_back(std::move(path)).c_str(), type, nullptr));
    MarkMethodRawCallback(static_cast<int>(paths_.size()) - 1, handler);
  }

  Reception& reception_;
  OpenStreams& streams_;
  Metrics& metrics_;
  std::deque<std::string> paths_;
  std::map<int, Method> operations_;  // By their field in StreamRequest.
};

void LimitConnections(const CallerOptions& options, grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             options.max_calls + options.max_streams + kSpareCallsOnAConnection);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeMillis);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleConnectionMillis);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMillis);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMillis);
}

std::unique_ptr<Ports> MakePorts(const Credentials& credentials, const Callers& callers) {
#ifdef WARPSTRING_METERED_PORTS
  return MakeMeteredPorts(credentials, callers.connections());
#else
  const CallerOptions& options = callers.options();
  return MakePlainPorts(credentials, options.max_connections, options.max_receive_bytes);
#endif
}

class RunningServer final : public GrpcServer {
 public:
  RunningServer(std::vector<Address> addresses, const Credentials& credentials, Callers& callers,
                const ServiceContext& service, Metrics& metrics)
      : addresses_(std::move(addresses)),
        ports_(MakePorts(credentials, callers)),
        reception_(credentials, *ports_, callers, service),
        handlers_(reception_, streams_, health_, metrics),
        reflection_metrics_(metrics.AddMethod("ServerReflectionInfo", /*runs_jobs=*/false)) {}

  ~RunningServer() override {
    if (server_ != nullptr) Shutdown(std::chrono::steady_clock::now());
  }

  absl::Status Listen(absl::Duration max_connection_age) {
    grpc::ServerBuilder builder;
    ApplyChannelSettings(builder);
    builder.SetOption(std::make_unique<grpc::HealthCheckServiceServerBuilderOption>(nullptr));
    LimitConnections(reception_.callers().options(), builder);
    builder.SetMaxReceiveMessageSize(static_cast<int>(reception_.max_message_bytes()));
    builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);  // See inflate.h.
    if (max_connection_age > absl::ZeroDuration()) {
      builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                                 static_cast<int>(absl::ToInt64Milliseconds(max_connection_age)));
    }
    builder.RegisterService(&handlers_);
    reflection_ = Reflection::AddTo(builder, streams_, reflection_metrics_);
    WS_RETURN_IF_ERROR(ports_->Prepare(builder, addresses_));
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::UnavailableError("gRPC could not bind every address");
    return ports_->Open();
  }

  const std::vector<Address>& addresses() const override { return addresses_; }

  void FailHealthChecks() override { health_.Fail(); }

  void DrainStreams() override { streams_.Drain(); }

  void Shutdown(std::chrono::steady_clock::time_point deadline) override {
    ports_->Close();
    server_->Shutdown(std::chrono::system_clock::now() +
                      (deadline - std::chrono::steady_clock::now()));
  }

 private:
  void Shed(const std::stop_token& stop) {
    Callers& callers = reception_.callers();
    const auto end_calls = [&](uint64_t connection, Shedder::Step step) {
      return step.streams ? streams_.Shed(connection, step.all)
                          : callers.uploads().Shed(connection, step.all);
    };
    Shedder(*callers.connections(), reception_.service().max_request_bytes, end_calls).Run(stop);
  }

  std::vector<Address> addresses_;
  const std::unique_ptr<Ports> ports_;
  Reception reception_;
  Health health_{reception_};
  OpenStreams streams_{reception_};
  Handlers handlers_;
  MethodMetrics& reflection_metrics_;
  std::unique_ptr<Reflection> reflection_;
  std::unique_ptr<grpc::Server> server_;
  Poller reviews_{[this] {
    streams_.Review();
    reception_.callers().Review();
    ports_->Review();
  }};
  std::jthread shedder_{[this](const std::stop_token& stop) { Shed(stop); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const ListenOptions& options,
                                                              const Credentials& credentials,
                                                              Callers& callers,
                                                              const ServiceContext& service,
                                                              Metrics& metrics) {
  auto server =
      std::make_unique<RunningServer>(options.addresses, credentials, callers, service, metrics);
  WS_RETURN_IF_ERROR(server->Listen(options.max_connection_age));
  return server;
}

}  // namespace warpstring
