#include "server/rpc/grpc_server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <utility>

#include "kernels/core/error.h"
#include "server/rpc/channel_settings.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/reflection.h"
#include "server/rpc/security.h"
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
    Generated::WithRawCallbackMethod_Multiply<
    Generated::WithRawCallbackMethod_GetServerInfo<Generated::Service>>>>>>;
// clang-format on

class Handlers final : public RawService {
 public:
  using Context = grpc::CallbackServerContext;
  using Bytes = grpc::ByteBuffer;
  using Reactor = grpc::ServerUnaryReactor;

  Handlers(const Credentials& credentials, const ServiceContext& service, Metrics& metrics)
      : credentials_(credentials),
        service_(service),
        transform_(metrics.AddMethod("Transform", /*runs_jobs=*/true)),
        search_(metrics.AddMethod("Search", /*runs_jobs=*/true)),
        hash_(metrics.AddMethod("Hash", /*runs_jobs=*/true)),
        hash_windows_(metrics.AddMethod("HashWindows", /*runs_jobs=*/true)),
        multiply_(metrics.AddMethod("Multiply", /*runs_jobs=*/true)),
        server_info_(metrics.AddMethod("GetServerInfo", /*runs_jobs=*/false)) {}

  Reactor* Transform(Context* context, const Bytes* request, Bytes* response) override {
    return Run(transform_, MakeTransformCodec, context, request, response);
  }

  Reactor* Search(Context* context, const Bytes* request, Bytes* response) override {
    return Run(search_, MakeSearchCodec, context, request, response);
  }

  Reactor* Hash(Context* context, const Bytes* request, Bytes* response) override {
    return Run(hash_, MakeHashCodec, context, request, response);
  }

  Reactor* HashWindows(Context* context, const Bytes* request, Bytes* response) override {
    return Run(hash_windows_, MakeHashWindowsCodec, context, request, response);
  }

  Reactor* Multiply(Context* context, const Bytes* request, Bytes* response) override {
    return Run(multiply_, MakeMultiplyCodec, context, request, response);
  }

  Reactor* GetServerInfo(Context* context, const Bytes* request, Bytes* response) override {
    if (Reactor* refusal = RefuseStranger(server_info_, *context)) return refusal;
    auto* reactor = new UnaryReactor(service_, server_info_, *context, *request, *response);
    reactor->call().RunServerInfo();
    return reactor;
  }

 private:
  Reactor* Run(MethodMetrics& metrics, std::unique_ptr<Codec> (*make_codec)(), Context* context,
               const Bytes* request, Bytes* response) {
    if (Reactor* refusal = RefuseStranger(metrics, *context)) return refusal;
    auto* reactor = new UnaryReactor(service_, metrics, *context, *request, *response);
    reactor->call().Run(make_codec());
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
  MethodMetrics& transform_;
  MethodMetrics& search_;
  MethodMetrics& hash_;
  MethodMetrics& hash_windows_;
  MethodMetrics& multiply_;
  MethodMetrics& server_info_;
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
