#include "server/rpc/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <utility>

#include "kernels/core/error.h"
#include "server/rpc/codecs/codec.h"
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

  Handlers(const ServiceContext& service, Metrics& metrics)
      : service_(service),
        transform_(metrics.AddMethod("Transform", /*runs_jobs=*/true)),
        search_(metrics.AddMethod("Search", /*runs_jobs=*/true)),
        hash_(metrics.AddMethod("Hash", /*runs_jobs=*/true)),
        hash_windows_(metrics.AddMethod("HashWindows", /*runs_jobs=*/true)),
        multiply_(metrics.AddMethod("Multiply", /*runs_jobs=*/true)),
        server_info_(metrics.AddMethod("GetServerInfo", /*runs_jobs=*/false)) {}

  Reactor* Transform(Context* context, const Bytes* request, Bytes* response) override {
    return Run(transform_, MakeTransformCodec(), context, request, response);
  }

  Reactor* Search(Context* context, const Bytes* request, Bytes* response) override {
    return Run(search_, MakeSearchCodec(), context, request, response);
  }

  Reactor* Hash(Context* context, const Bytes* request, Bytes* response) override {
    return Run(hash_, MakeHashCodec(), context, request, response);
  }

  Reactor* HashWindows(Context* context, const Bytes* request, Bytes* response) override {
    return Run(hash_windows_, MakeHashWindowsCodec(), context, request, response);
  }

  Reactor* Multiply(Context* context, const Bytes* request, Bytes* response) override {
    return Run(multiply_, MakeMultiplyCodec(), context, request, response);
  }

  Reactor* GetServerInfo(Context* context, const Bytes* request, Bytes* response) override {
    auto* reactor = new UnaryReactor(service_, server_info_, *context, *request, *response);
    reactor->call().RunServerInfo();
    return reactor;
  }

 private:
  Reactor* Run(MethodMetrics& metrics, std::unique_ptr<Codec> codec, const Context* context,
               const Bytes* request, Bytes* response) {
    auto* reactor = new UnaryReactor(service_, metrics, *context, *request, *response);
    reactor->call().Run(std::move(codec));
    return reactor;
  }

  const ServiceContext& service_;
  MethodMetrics& transform_;
  MethodMetrics& search_;
  MethodMetrics& hash_;
  MethodMetrics& hash_windows_;
  MethodMetrics& multiply_;
  MethodMetrics& server_info_;
};

// Both act on every server that is built afterwards.
bool EnableStandardServices() {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  return true;
}

class RunningServer final : public GrpcServer {
 public:
  RunningServer(std::vector<Address> addresses, const ServiceContext& service, Metrics& metrics)
      : addresses_(std::move(addresses)), handlers_(service, metrics) {}

  ~RunningServer() override {
    if (server_ != nullptr) Shutdown(std::chrono::steady_clock::now());
  }

  absl::Status Listen(int64_t max_request_bytes) {
    [[maybe_unused]] static const bool enabled = EnableStandardServices();
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(static_cast<int>(max_request_bytes + kRequestGraceBytes));
    builder.RegisterService(&handlers_);
    for (Address& address : addresses_) {
      WS_RETURN_IF_ERROR(CheckCanListen(address));
      builder.AddListeningPort(address.ToString(), grpc::InsecureServerCredentials(),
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
  Handlers handlers_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(std::vector<Address> addresses,
                                                              const ServiceContext& service,
                                                              Metrics& metrics) {
  auto server = std::make_unique<RunningServer>(std::move(addresses), service, metrics);
  WS_RETURN_IF_ERROR(server->Listen(service.max_request_bytes));
  return server;
}

}  // namespace warpstring
