#include "server/rpc/grpc_server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <deque>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/files/poller.h"
#include "server/log/log.h"
#include "server/rpc/bit_streams.h"
#include "server/rpc/channel_settings.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/codecs/distance.h"
#include "server/rpc/codecs/min_hash.h"
#include "server/rpc/receive_memory.h"
#include "server/rpc/reflection.h"
#include "server/rpc/security.h"
#include "server/rpc/streams.h"
#include "server/rpc/unary_reactor.h"
#include "warpstring/v1/string_service.grpc.pb.h"

namespace warpstring {
namespace {

using Generated = v1::StringService;

// A connection that holds one of --max-connections and is no use is closed: one that is silent from
// the start, one with no call, and one whose other end has gone.
constexpr int kHandshakeMillis = 20'000;
constexpr int kIdleConnectionMillis = 600'000;
constexpr int kPingMillis = 300'000;
constexpr int kPingTimeoutMillis = 60'000;

// Beyond this many on one connection, gRPC makes a client wait in place of our refusing it.
constexpr int kSpareCallsOnAConnection = 64;

// StringService, with handlers that take raw bytes and begin at a call's headers.
class Handlers final : public grpc::Service {
 public:
  Handlers(Reception& reception, OpenStreams& streams, Metrics& metrics)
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

  // As generated code does.
  void Add(const MethodMetrics& metrics, Rpc::RpcType type,
           grpc::internal::MethodHandler* handler) {
    const std::string& path = paths_.emplace_back(
        absl::StrCat("/", Generated::service_full_name(), "/", std::string(metrics.name())));
    AddMethod(new Rpc(path.c_str(), type, nullptr));
    MarkMethodRawCallback(static_cast<int>(paths_.size()) - 1, handler);
  }

  Reception& reception_;
  OpenStreams& streams_;
  Metrics& metrics_;
  std::deque<std::string> paths_;
  std::map<int, Method> operations_;  // By their field in StreamRequest.
};

void LimitConnections(const CallerOptions& options, grpc::ServerBuilder& builder) {
#ifdef GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, options.max_connections);
#else
  LogInfo("this version of gRPC has no limit on connections, so --max-connections does nothing");
#endif
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             options.max_calls + options.max_streams + kSpareCallsOnAConnection);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeMillis);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleConnectionMillis);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMillis);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMillis);
}

// It acts on every server that is built afterwards.
bool EnableHealthService() {
  grpc::EnableDefaultHealthCheckService(true);
  return true;
}

class RunningServer final : public GrpcServer {
 public:
  RunningServer(std::vector<Address> addresses, const Credentials& credentials, Callers& callers,
                const ServiceContext& service, Metrics& metrics)
      : addresses_(std::move(addresses)),
        reception_(credentials, callers, service),
        receive_memory_(callers.options().max_receive_bytes),
        handlers_(reception_, streams_, metrics),
        reflection_metrics_(metrics.AddMethod("ServerReflectionInfo", /*runs_jobs=*/false)) {}

  ~RunningServer() override {
    if (server_ != nullptr) Shutdown(std::chrono::steady_clock::now());
  }

  absl::Status Listen(int64_t max_request_bytes, absl::Duration max_connection_age) {
    [[maybe_unused]] static const bool enabled = EnableHealthService();
    grpc::ServerBuilder builder;
    ApplyChannelSettings(builder);
    builder.SetResourceQuota(receive_memory_.quota());
    LimitConnections(reception_.callers().options(), builder);
    builder.SetMaxReceiveMessageSize(static_cast<int>(max_request_bytes + kRequestGraceBytes));
    if (max_connection_age > absl::ZeroDuration()) {
      builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                                 static_cast<int>(absl::ToInt64Milliseconds(max_connection_age)));
    }
    builder.RegisterService(&handlers_);
    reflection_ = Reflection::AddTo(builder, streams_, reflection_metrics_);
    for (Address& address : addresses_) {
      WS_RETURN_IF_ERROR(CheckCanListen(address));
      port_credentials_.push_back(MakePortCredentials(reception_.credentials()));
      builder.AddListeningPort(address.ToString(), port_credentials_.back(),
                               address.is_unix() ? nullptr : &address.port);
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::UnavailableError("gRPC could not bind every address");
    server_->GetHealthCheckService()->SetServingStatus(Generated::service_full_name(), true);
    return absl::OkStatus();
  }

  const std::vector<Address>& addresses() const override { return addresses_; }

  void FailHealthChecks() override { server_->GetHealthCheckService()->Shutdown(); }

  void DrainStreams() override { streams_.Drain(); }

  void Shutdown(std::chrono::steady_clock::time_point deadline) override {
    server_->Shutdown(std::chrono::system_clock::now() +
                      (deadline - std::chrono::steady_clock::now()));
  }

 private:
  std::vector<Address> addresses_;
  Reception reception_;
  ReceiveMemory receive_memory_;
  OpenStreams streams_{reception_};
  Handlers handlers_;
  MethodMetrics& reflection_metrics_;
  std::unique_ptr<Reflection> reflection_;
  std::vector<std::shared_ptr<grpc::ServerCredentials>> port_credentials_;
  std::unique_ptr<grpc::Server> server_;
  Poller reviews_{[this] {
    streams_.Review();
    reception_.callers().Review();
    receive_memory_.Squeeze();
  }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const ListenOptions& options,
                                                              const Credentials& credentials,
                                                              Callers& callers,
                                                              const ServiceContext& service,
                                                              Metrics& metrics) {
  auto server =
      std::make_unique<RunningServer>(options.addresses, credentials, callers, service, metrics);
  WS_RETURN_IF_ERROR(server->Listen(service.max_request_bytes, options.max_connection_age));
  return server;
}

}  // namespace warpstring
