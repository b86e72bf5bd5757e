#include "server/rpc/reflection.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server.h>

#include <optional>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "server/rpc/security.h"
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

// One client's stream. It passes each question on as a call of its own, and checks the credentials
// at the start and for each question, so that a revoked token cannot keep a stream in use.
class Relay final : public grpc::ServerGenericBidiReactor {
 public:
  Relay(const grpc::CallbackServerContext& context, const Credentials& credentials,
        MethodMetrics& metrics, grpc::GenericStub& inner)
      : context_(context), credentials_(credentials), metrics_(metrics), inner_(inner) {
    if (Admit()) StartRead(&question_);
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      Finish(grpc::Status::OK);
    } else if (Admit()) {
      Ask();
    }
  }

  void OnWriteDone(bool ok) override {
    if (ok) {
      question_.Clear();
      StartRead(&question_);
    } else {
      Finish(grpc::Status::CANCELLED);
    }
  }

  void OnDone() override { delete this; }

 private:
  bool Admit() {
    grpc::Status status = Authenticate(credentials_, context_, metrics_);
    if (status.ok()) return true;
    Finish(std::move(status));
    return false;
  }

  void Ask() {
    const auto call = std::make_shared<grpc::ClientContext>();
    answer_.Clear();
    inner_.UnaryCall(call.get(), kAlphaMethod, {}, &question_, &answer_,
                     [this, call, start = absl::Now()](const grpc::Status& status) {
                       metrics_.CountCall(static_cast<absl::StatusCode>(status.error_code()),
                                          absl::Now() - start, std::nullopt);
                       if (status.ok()) {
                         StartWrite(&answer_);
                       } else {
                         Finish(status);
                       }
                     });
  }

  const grpc::CallbackServerContext& context_;
  const Credentials& credentials_;
  MethodMetrics& metrics_;
  grpc::GenericStub& inner_;
  grpc::ByteBuffer question_;
  grpc::ByteBuffer answer_;
};

// As a generic service, it gets every call that no other service has.
class GuardedReflection final : public Reflection, public grpc::CallbackGenericService {
 public:
  GuardedReflection(const Credentials& credentials, MethodMetrics& metrics)
      : credentials_(credentials),
        metrics_(metrics),
        server_(StartInner(described_)),
        inner_(server_->InProcessChannel({})) {}

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    if (context->method() != kMethod && context->method() != kAlphaMethod) {
      return CallbackGenericService::CreateReactor(context);  // UNIMPLEMENTED.
    }
    return new Relay(*context, credentials_, metrics_, inner_);
  }

 private:
  static std::unique_ptr<grpc::Server> StartInner(grpc::Service& described) {
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    return grpc::ServerBuilder().RegisterService(&described).BuildAndStart();
  }

  const Credentials& credentials_;
  MethodMetrics& metrics_;
  v1::StringService::Service described_;  // Listed, but never called.
  const std::unique_ptr<grpc::Server> server_;
  grpc::GenericStub inner_;
};

}  // namespace

std::unique_ptr<Reflection> Reflection::AddTo(grpc::ServerBuilder& builder,
                                              const Credentials& credentials,
                                              MethodMetrics& metrics) {
  auto reflection = std::make_unique<GuardedReflection>(credentials, metrics);
  builder.SetOption(std::make_unique<NoPlugins>());
  builder.RegisterCallbackGenericService(reflection.get());
  return reflection;
}

}  // namespace warpstring
