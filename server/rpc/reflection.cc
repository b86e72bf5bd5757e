#include "server/rpc/reflection.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>

#include <optional>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "warpstring/v1/string_service.grpc.pb.h"

namespace warpstring {
namespace {

// The two have the same messages, and older versions of gRPC offer only the second.
constexpr char kMethod[] = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
constexpr char kAlphaMethod[] = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

// Linking gRPC's reflection makes it a plugin of every server.
class NoPlugins final : public grpc::ServerBuilderOption {
 public:
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    plugins->clear();
  }
};

// It acts on every server that is built afterwards, unless that has a health service of its own.
bool ListHealthService() {
  grpc::EnableDefaultHealthCheckService(true);
  return true;
}

// Passes each question on as a call of its own, and reads the next once the answer has left.
class Relay final : public OpenStream {
 public:
  Relay(Basis& basis, grpc::GenericStub& inner) : OpenStream(basis), inner_(inner) {}

  void OnMessage(bool ok) override {
    Lock lock(mutex_);
    reading_ = false;
    answering_ = Accepts(ok);
    if (answering_) StartUnlocked(lock, [this] { Ask(); });
    Advance(lock);
  }

  void OnWriteDone(bool ok) override {
    OnAnswered(ok ? grpc::Status::OK : grpc::Status::CANCELLED);
  }

 private:
  void Ask() {
    const auto call = std::make_shared<grpc::ClientContext>();
    answer_.Clear();
    inner_.UnaryCall(call.get(), kAlphaMethod, {}, &incoming_, &answer_,
                     [this, call, start = absl::Now()](const grpc::Status& status) {
                       metrics_.CountCall(static_cast<absl::StatusCode>(status.error_code()),
                                          absl::Now() - start, std::nullopt);
                       if (status.ok()) {
                         StartWrite(&answer_);
                       } else {
                         OnAnswered(status);
                       }
                     });
  }

  void OnAnswered(const grpc::Status& status) {
    Lock lock(mutex_);
    answering_ = false;
    incoming_.Clear();
    if (!status.ok()) ending_ = status;
    Advance(lock);
  }

  void Advance(Lock& lock) override {
    if (!ending_ && !answering_ && !std::exchange(reading_, true)) {
      StartUnlocked(lock, [this] { StartRead(&incoming_); });
    }
    UnlockAndFinishIf(lock, !answering_);
  }

  grpc::GenericStub& inner_;
  grpc::ByteBuffer answer_;
  bool reading_ = false;
  bool answering_ = false;
};

// As a generic service, it gets every call that no other service has.
class GuardedReflection final : public Reflection, public grpc::CallbackGenericService {
 public:
  GuardedReflection(OpenStreams& streams, MethodMetrics& metrics)
      : streams_(streams),
        metrics_(metrics),
        server_(StartInner(described_)),
        inner_(server_->InProcessChannel({})) {}

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    if (context->method() != kMethod && context->method() != kAlphaMethod) {
      return new Refusal<StreamReactor>(streams_.reception(), *context,
                                        {grpc::StatusCode::UNIMPLEMENTED, ""});
    }
    return streams_.Open(*context, metrics_,
                         [this](OpenStream::Basis& basis) { return new Relay(basis, inner_); });
  }

 private:
  static std::unique_ptr<grpc::Server> StartInner(grpc::Service& described) {
    [[maybe_unused]] static const bool enabled = ListHealthService();
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    return grpc::ServerBuilder().RegisterService(&described).BuildAndStart();
  }

  OpenStreams& streams_;
  MethodMetrics& metrics_;
  v1::StringService::Service described_;  // Listed, but never called.
  const std::unique_ptr<grpc::Server> server_;
  grpc::GenericStub inner_;
};

}  // namespace

std::unique_ptr<Reflection> Reflection::AddTo(grpc::ServerBuilder& builder, OpenStreams& streams,
                                              MethodMetrics& metrics) {
  auto reflection = std::make_unique<GuardedReflection>(streams, metrics);
  builder.SetOption(std::make_unique<NoPlugins>());
  builder.RegisterCallbackGenericService(reflection.get());
  return reflection;
}

}  // namespace warpstring
