#include "server/rpc/grpc_server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <utility>

#include "kernels/core/error.h"
#include "server/rpc/bit_streams.h"
#include "server/rpc/channel_settings.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/codecs/distance.h"
#include "server/rpc/codecs/min_hash.h"
#include "server/rpc/reflection.h"
#include "server/rpc/security.h"
#include "server/rpc/streams.h"
#include "server/rpc/unary_reactor.h"
#include "warpstring/v1/string_service.grpc.pb.h"

namespace warpstring {
namespace {

using Generated = v1::StringService;

// clang-format off
using RawService =
    Generated::WithRawCallbackMethod_Transform<
    Generated::WithRawCallbackMethod_Search<
    Generated::WithRawCallbackMethod_Hash<
    Generated::WithRawCallbackMethod_HashWindows<
    Generated::WithRawCallbackMethod_MinHash<
    Generated::WithRawCallbackMethod_EditDistance<
    Generated::WithRawCallbackMethod_Nearest<
    Generated::WithRawCallbackMethod_Multiply<
    Generated::WithRawCallbackMethod_Stream<
    Generated::WithRawCallbackMethod_EditBits<
    Generated::WithRawCallbackMethod_GetServerInfo<Generated::Service>>>>>>>>>>>;
// clang-format on

class Handlers final : public RawService {
 public:
  using Context = grpc::CallbackServerContext;
  using Bytes = grpc::ByteBuffer;
  using Reactor = grpc::ServerUnaryReactor;

  Handlers(const Credentials& credentials, const ServiceContext& service, Metrics& metrics)
      : credentials_(credentials),
        service_(service),
        transform_{metrics.AddMethod("Transform", /*runs_jobs=*/true), MakeTransformCodec},
        search_{metrics.AddMethod("Search", /*runs_jobs=*/true), MakeSearchCodec},
        hash_{metrics.AddMethod("Hash", /*runs_jobs=*/true), MakeHashCodec},
        hash_windows_{metrics.AddMethod("HashWindows", /*runs_jobs=*/true), MakeHashWindowsCodec},
        min_hash_{metrics.AddMethod("MinHash", /*runs_jobs=*/true), MakeMinHashCodec},
        edit_distance_{metrics.AddMethod("EditDistance", /*runs_jobs=*/true),
                       MakeEditDistanceCodec},
        nearest_{metrics.AddMethod("Nearest", /*runs_jobs=*/true), MakeNearestCodec},
        multiply_{metrics.AddMethod("Multiply", /*runs_jobs=*/true), MakeMultiplyCodec},
        server_info_(metrics.AddMethod("GetServerInfo", /*runs_jobs=*/false)),
        bit_streams_(credentials, service, metrics.AddMethod("EditBits", /*runs_jobs=*/true)),
        streams_(credentials, service, metrics.AddMethod("Stream", /*runs_jobs=*/false),
                 {{v1::StreamRequest::kTransformFieldNumber, transform_},
                  {v1::StreamRequest::kSearchFieldNumber, search_},
                  {v1::StreamRequest::kHashFieldNumber, hash_},
                  {v1::StreamRequest::kHashWindowsFieldNumber, hash_windows_},
                  {v1::StreamRequest::kMinHashFieldNumber, min_hash_},
                  {v1::StreamRequest::kEditDistanceFieldNumber, edit_distance_},
                  {v1::StreamRequest::kNearestFieldNumber, nearest_},
                  {v1::StreamRequest::kMultiplyFieldNumber, multiply_}}) {}

  void DrainStreams() {
    streams_.Drain();
    bit_streams_.Drain();
  }

  Reactor* Transform(Context* context, const Bytes* request, Bytes* response) override {
    return Run(transform_, context, request, response);
  }

  Reactor* Search(Context* context, const Bytes* request, Bytes* response) override {
    return Run(search_, context, request, response);
  }

  Reactor* Hash(Context* context, const Bytes* request, Bytes* response) override {
    return Run(hash_, context, request, response);
  }

  Reactor* HashWindows(Context* context, const Bytes* request, Bytes* response) override {
    return Run(hash_windows_, context, request, response);
  }

  Reactor* MinHash(Context* context, const Bytes* request, Bytes* response) override {
    return Run(min_hash_, context, request, response);
  }

  Reactor* EditDistance(Context* context, const Bytes* request, Bytes* response) override {
    return Run(edit_distance_, context, request, response);
  }

  Reactor* Nearest(Context* context, const Bytes* request, Bytes* response) override {
    return Run(nearest_, context, request, response);
  }

  Reactor* Multiply(Context* context, const Bytes* request, Bytes* response) override {
    return Run(multiply_, context, request, response);
  }

  Streams::Reactor* Stream(Context* context) override { return streams_.Open(*context); }
  BitStreams::Reactor* EditBits(Context* context) override { return bit_streams_.Open(*context); }

  Reactor* GetServerInfo(Context* context, const Bytes* request, Bytes* response) override {
    if (Reactor* refusal = RefuseStranger(server_info_, *context)) return refusal;
    auto* reactor = new UnaryReactor(service_, server_info_, *context, *request, *response);
    reactor->call().RunServerInfo();
    return reactor;
  }

 private:
  Reactor* Run(const Method& method, Context* context, const Bytes* request, Bytes* response) {
    if (Reactor* refusal = RefuseStranger(method.metrics, *context)) return refusal;
    auto* reactor = new UnaryReactor(service_, method.metrics, *context, *request, *response);
    reactor->call().Run(method.make_codec());
    return reactor;
  }

  // Null if the call may go on.
  Reactor* RefuseStranger(MethodMetrics& metrics, Context& context) const {
    grpc::Status status = Authenticate(credentials_, context, metrics);
    if (status.ok()) return nullptr;
    Reactor* reactor = context.DefaultReactor();
    reactor->Finish(std::move(status));
    return reactor;
  }

  const Credentials& credentials_;
  const ServiceContext& service_;
  const Method transform_;
  const Method search_;
  const Method hash_;
  const Method hash_windows_;
  const Method min_hash_;
  const Method edit_distance_;
  const Method nearest_;
  const Method multiply_;
  MethodMetrics& server_info_;
  BitStreams bit_streams_;
  Streams streams_;
};

// It acts on every server that is built afterwards.
bool EnableHealthService() {
  grpc::EnableDefaultHealthCheckService(true);
  return true;
}

class RunningServer final : public GrpcServer {
 public:
  RunningServer(std::vector<Address> addresses, const Credentials& credentials,
                const ServiceContext& service, Metrics& metrics)
      : addresses_(std::move(addresses)),
        credentials_(credentials),
        handlers_(credentials, service, metrics),
        reflection_metrics_(metrics.AddMethod("ServerReflectionInfo", /*runs_jobs=*/false)) {}

  ~RunningServer() override {
    if (server_ != nullptr) Shutdown(std::chrono::steady_clock::now());
  }

  absl::Status Listen(int64_t max_request_bytes, absl::Duration max_connection_age) {
    [[maybe_unused]] static const bool enabled = EnableHealthService();
    grpc::ServerBuilder builder;
    ApplyChannelSettings(builder);
    builder.SetMaxReceiveMessageSize(static_cast<int>(max_request_bytes + kRequestGraceBytes));
    if (max_connection_age > absl::ZeroDuration()) {
      builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                                 static_cast<int>(absl::ToInt64Milliseconds(max_connection_age)));
    }
    builder.RegisterService(&handlers_);
    reflection_ = Reflection::AddTo(builder, credentials_, reflection_metrics_);
    for (Address& address : addresses_) {
      WS_RETURN_IF_ERROR(CheckCanListen(address));
      port_credentials_.push_back(MakePortCredentials(credentials_));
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

  void DrainStreams() override { handlers_.DrainStreams(); }

  void Shutdown(std::chrono::steady_clock::time_point deadline) override {
    server_->Shutdown(std::chrono::system_clock::now() +
                      (deadline - std::chrono::steady_clock::now()));
  }

 private:
  std::vector<Address> addresses_;
  const Credentials& credentials_;
  Handlers handlers_;
  MethodMetrics& reflection_metrics_;
  std::unique_ptr<Reflection> reflection_;
  std::vector<std::shared_ptr<grpc::ServerCredentials>> port_credentials_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const ListenOptions& options,
                                                              const Credentials& credentials,
                                                              const ServiceContext& service,
                                                              Metrics& metrics) {
  auto server = std::make_unique<RunningServer>(options.addresses, credentials, service, metrics);
  WS_RETURN_IF_ERROR(server->Listen(service.max_request_bytes, options.max_connection_age));
  return server;
}

}  // namespace warpstring
