#include "tests/client/fake_server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <gtest/gtest.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/cord.h"
#include "warpstring/v1/string_service.grpc.pb.h"

namespace warpstring::client {
namespace {

grpc::Status ToGrpc(const absl::Status& status) {
  v1::StatusDetails trailer;
  if (const std::optional<v1::ErrorDetail> detail = GetErrorDetail(status)) {
    EXPECT_TRUE(trailer.add_details()->PackFrom(*detail));
  }
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message()),
          trailer.SerializeAsString()};
}

}  // namespace

class FakeServer::Service : public v1::StringService::Service {
 public:
  explicit Service(Handlers handlers) : handlers_(std::move(handlers)) {}

  int Start(const std::string& address) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    builder.SetMaxReceiveMessageSize(-1);
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    return port;
  }

  grpc::Server& server() { return *server_; }

  std::set<std::string> Peers() const {
    const std::scoped_lock lock(mutex_);
    return peers_;
  }

  void RequireToken(const std::string& token) {
    const std::scoped_lock lock(mutex_);
    authorization_ = "Bearer " + token;
  }

  grpc::Status Transform(grpc::ServerContext* context, const v1::TransformRequest* request,
                         v1::TransformResponse* response) override {
    return Answer(handlers_.transform, *context, *request, *response);
  }
  grpc::Status Search(grpc::ServerContext* context, const v1::SearchRequest* request,
                      v1::SearchResponse* response) override {
    return Answer(handlers_.search, *context, *request, *response);
  }
  grpc::Status Hash(grpc::ServerContext* context, const v1::HashRequest* request,
                    v1::HashResponse* response) override {
    return Answer(handlers_.hash, *context, *request, *response);
  }
  grpc::Status HashWindows(grpc::ServerContext* context, const v1::HashWindowsRequest* request,
                           v1::HashWindowsResponse* response) override {
    return Answer(handlers_.hash_windows, *context, *request, *response);
  }
  grpc::Status Multiply(grpc::ServerContext* context, const v1::MultiplyRequest* request,
                        v1::MultiplyResponse* response) override {
    return Answer(handlers_.multiply, *context, *request, *response);
  }
  grpc::Status GetServerInfo(grpc::ServerContext* context, const v1::GetServerInfoRequest* request,
                             v1::GetServerInfoResponse* response) override {
    return Answer(handlers_.get_server_info, *context, *request, *response);
  }

 private:
  template <typename Request, typename Response>
  grpc::Status Answer(const Handler<Request, Response>& handler, const grpc::ServerContext& context,
                      const Request& request, Response& response) {
    {
      const std::scoped_lock lock(mutex_);
      peers_.insert(context.peer());
      const auto header = context.client_metadata().find("authorization");
      std::string given;
      if (header != context.client_metadata().end()) {
        given.assign(header->second.begin(), header->second.end());
      }
      if (given != authorization_) return {grpc::StatusCode::UNAUTHENTICATED, "got " + given};
    }
    if (handler == nullptr) return {grpc::StatusCode::UNIMPLEMENTED, "no handler"};
    absl::StatusOr<Response> result = handler(request);
    if (!result.ok()) return ToGrpc(result.status());
    response = *std::move(result);
    return grpc::Status::OK;
  }

  const Handlers handlers_;
  mutable std::mutex mutex_;
  std::set<std::string> peers_;  // Guarded by mutex_.
  std::string authorization_;    // Guarded by mutex_.
  std::unique_ptr<grpc::Server> server_;
};

FakeServer::FakeServer(Handlers handlers, const std::string& address)
    : service_(std::make_unique<Service>(std::move(handlers))), address_(address) {
  const int port = service_->Start(address.empty() ? "127.0.0.1:0" : address);
  if (address.empty()) address_ = "127.0.0.1:" + std::to_string(port);
}

FakeServer::~FakeServer() {
  // A client that watches health may keep its stream open.
  service_->server().Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}

std::set<std::string> FakeServer::Peers() const { return service_->Peers(); }

void FakeServer::RequireToken(const std::string& token) { service_->RequireToken(token); }

void FakeServer::SetServing(bool serving) {
  service_->server().GetHealthCheckService()->SetServingStatus(serving);
}

absl::Status ServerError(absl::StatusCode code, const std::string& message,
                         v1::ErrorDetail detail) {
  detail.set_code(static_cast<int>(code));
  detail.set_message(message);
  absl::Status status(
      code, detail.has_row() ? "row " + std::to_string(detail.row()) + ": " + message : message);
  status.SetPayload(kErrorDetailUrl, absl::Cord(detail.SerializeAsString()));
  return status;
}

}  // namespace warpstring::client
