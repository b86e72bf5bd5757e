// What gRPC alone costs: a service that parses each request and answers with an empty reply.

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <csignal>
#include <deque>
#include <iostream>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/net/address.h"
#include "server/rpc/channel_settings.h"
#include "warpstring/v1/string_service.grpc.pb.h"

namespace warpstring::bench {
namespace {

constexpr char kUsage[] = R"(Usage: empty-service [--listen ADDRESS]

Answers every call of warpstring.v1.StringService with an empty reply, until SIGTERM or SIGINT.
ADDRESS is host:port or unix:PATH. The default is 127.0.0.1:0, where 0 takes a free port.
)";

constexpr char kSetId[] = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

v1::StreamResponse EmptyReply(v1::StreamRequest::OperationCase operation) {
  v1::StreamResponse reply;
  switch (operation) {
    case v1::StreamRequest::kTransform:
      reply.mutable_transform();
      break;
    case v1::StreamRequest::kSearch:
      reply.mutable_search()->set_set_id(kSetId);
      break;
    case v1::StreamRequest::kHash:
      reply.mutable_hash();
      break;
    case v1::StreamRequest::kHashWindows:
      reply.mutable_hash_windows();
      break;
    case v1::StreamRequest::kMinHash:
      reply.mutable_min_hash();
      break;
    case v1::StreamRequest::kEditDistance:
      reply.mutable_edit_distance();
      break;
    case v1::StreamRequest::kNearest:
      reply.mutable_nearest();
      break;
    case v1::StreamRequest::kMultiply:
      reply.mutable_multiply();
      break;
    case v1::StreamRequest::OPERATION_NOT_SET:
      reply.mutable_error()->set_code(grpc::StatusCode::INVALID_ARGUMENT);
      reply.mutable_error()->set_message("the message has no operation");
      break;
  }
  return reply;
}

// Reads while it writes, and lets waiting replies share a system call, as the real server does.
class EmptyStream final : public grpc::ServerBidiReactor<v1::StreamRequest, v1::StreamResponse> {
 public:
  EmptyStream() { StartRead(&request_); }

  void OnReadDone(bool ok) override {
    std::unique_lock lock(mutex_);
    reading_ = false;
    if (ok) {
      owed_.push_back(request_.operation_case());
    } else {
      ended_ = true;
    }
    Advance(lock);
  }

  void OnWriteDone(bool /*ok*/) override {
    std::unique_lock lock(mutex_);
    writing_ = false;
    Advance(lock);
  }

  void OnDone() override { delete this; }

 private:
  static constexpr size_t kMaxOwed = 256;

  // On a broken stream the remaining writes fail at once, so that needs no path of its own.
  void Advance(std::unique_lock<std::mutex>& lock) {
    const bool write = !writing_ && !owed_.empty();
    grpc::WriteOptions options;
    if (write) {
      writing_ = true;
      reply_ = EmptyReply(owed_.front());
      owed_.pop_front();
      if (!owed_.empty()) options.set_buffer_hint();
    }
    const bool read = !reading_ && !ended_ && owed_.size() < kMaxOwed;
    if (read) reading_ = true;
    const bool finish = ended_ && !writing_;
    lock.unlock();
    if (read) StartRead(&request_);
    if (write) StartWrite(&reply_, options);
    if (finish) Finish(grpc::Status::OK);
  }

  v1::StreamRequest request_;
  v1::StreamResponse reply_;
  std::mutex mutex_;  // Guards all below.
  std::deque<v1::StreamRequest::OperationCase> owed_;
  bool reading_ = true;
  bool writing_ = false;
  bool ended_ = false;
};

class EmptyService final : public v1::StringService::CallbackService {
 public:
  using Context = grpc::CallbackServerContext;
  using Reactor = grpc::ServerUnaryReactor;

  Reactor* Transform(Context* context, const v1::TransformRequest* /*request*/,
                     v1::TransformResponse* /*response*/) override {
    return Succeed(*context);
  }

  Reactor* Search(Context* context, const v1::SearchRequest* /*request*/,
                  v1::SearchResponse* response) override {
    response->set_set_id(kSetId);
    return Succeed(*context);
  }

  Reactor* Hash(Context* context, const v1::HashRequest* /*request*/,
                v1::HashResponse* /*response*/) override {
    return Succeed(*context);
  }

  Reactor* HashWindows(Context* context, const v1::HashWindowsRequest* /*request*/,
                       v1::HashWindowsResponse* /*response*/) override {
    return Succeed(*context);
  }

  Reactor* Multiply(Context* context, const v1::MultiplyRequest* /*request*/,
                    v1::MultiplyResponse* /*response*/) override {
    return Succeed(*context);
  }

  Reactor* GetServerInfo(Context* context, const v1::GetServerInfoRequest* /*request*/,
                         v1::GetServerInfoResponse* /*response*/) override {
    return Succeed(*context);
  }

  grpc::ServerBidiReactor<v1::StreamRequest, v1::StreamResponse>* Stream(
      Context* /*context*/) override {
    return new EmptyStream;
  }

 private:
  static Reactor* Succeed(Context& context) {
    Reactor* reactor = context.DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
};

absl::Status Serve(const std::string& listen) {
  absl::StatusOr<Address> address = Address::Parse(listen);
  if (!address.ok()) return address.status();
  if (absl::Status status = CheckCanListen(*address); !status.ok()) return status;

  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  EmptyService service;
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  ApplyChannelSettings(builder);
  builder.SetMaxReceiveMessageSize(-1);
  builder.RegisterService(&service);
  builder.AddListeningPort(address->ToString(), grpc::InsecureServerCredentials(),
                           address->is_unix() ? nullptr : &address->port);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return absl::UnavailableError("gRPC could not bind " + listen);
  std::cerr << "serving gRPC on " + address->ToString() + "\n";

  int received = 0;
  sigwait(&stop_signals, &received);
  server->Shutdown(std::chrono::system_clock::now());
  return absl::OkStatus();
}

int Main(const std::vector<std::string>& words) {
  const std::string joined = "--listen=";
  std::string listen = "127.0.0.1:0";
  if (words.size() == 1 && (words[0] == "--help" || words[0] == "-h")) {
    std::cout << kUsage;
    return 0;
  }
  if (words.size() == 2 && words[0] == "--listen") {
    listen = words[1];
  } else if (words.size() == 1 && words[0].starts_with(joined)) {
    listen = words[0].substr(joined.size());
  } else if (!words.empty()) {
    std::cerr << kUsage;
    return 2;
  }
  const absl::Status status = Serve(listen);
  if (!status.ok()) std::cerr << "empty-service: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) { return warpstring::bench::Main({argv + 1, argv + argc}); }
