#include "warpstring/client.h"

#include <string>

#include "client/lib/dispatcher.h"
#include "client/lib/transport.h"
#include "google/protobuf/wrappers.pb.h"

namespace warpstring {
namespace {

using client::CallOptions;
using client::Transport;

constexpr int64_t kMaxPieceBytes = int64_t{1} << 30;

absl::Status CheckOptions(const ClientOptions& options) {
  if (options.connections.value_or(1) < 1)
    return absl::InvalidArgumentError("connections must be at least 1");
  if (options.timeout <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("timeout must be positive");
  }
  const client::RetryPolicy& retry = options.retry;
  if (retry.max_attempts < 1 || retry.initial_backoff < absl::ZeroDuration() ||
      retry.max_backoff < retry.initial_backoff) {
    return absl::InvalidArgumentError(
        "retry needs max_attempts >= 1 and 0 <= initial_backoff <= max_backoff");
  }
  if (options.split.piece_bytes < 1 || options.split.piece_bytes > kMaxPieceBytes ||
      options.split.calls_in_flight < 1) {
    return absl::InvalidArgumentError(
        "split needs piece_bytes from 1 to 1 GiB, and calls_in_flight >= 1");
  }
  const client::SharedMemoryOptions& shared = options.shared_memory;
  if (shared.max_bytes < 0 || shared.min_input_bytes < 0 || shared.attach_after_bytes < 0) {
    return absl::InvalidArgumentError("the sizes in shared_memory must not be negative");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Client> Client::Create(const ClientOptions& options) {
  if (absl::Status status = CheckOptions(options); !status.ok()) return status;
  absl::StatusOr<std::unique_ptr<client::Access>> access = client::Access::Create(options);
  if (!access.ok()) return access.status();
  return Client(std::make_shared<client::Dispatcher>(options, *std::move(access)));
}

absl::StatusOr<v1::TransformResponse> Client::Transform(const v1::TransformRequest& request,
                                                        const CallOptions& options) const {
  return dispatcher_->Call(request, options);
}

absl::StatusOr<v1::SearchResponse> Client::Search(const v1::SearchRequest& request,
                                                  const CallOptions& options) const {
  return dispatcher_->Call(request, nullptr, options);
}

absl::StatusOr<v1::SearchResponse> Client::Search(const v1::SearchRequest& request,
                                                  const client::PatternSet& patterns,
                                                  const CallOptions& options) const {
  if (request.has_patterns()) {
    return absl::InvalidArgumentError("a search with a PatternSet must leave `patterns` unset");
  }
  return dispatcher_->Call(request, &patterns, options);
}

absl::StatusOr<v1::HashResponse> Client::Hash(const v1::HashRequest& request,
                                              const CallOptions& options) const {
  return dispatcher_->Call(request, options);
}

absl::StatusOr<v1::HashWindowsResponse> Client::HashWindows(const v1::HashWindowsRequest& request,
                                                            const CallOptions& options) const {
  return dispatcher_->Call(request, options);
}

absl::StatusOr<v1::MinHashResponse> Client::MinHash(const v1::MinHashRequest& request,
                                                    const CallOptions& options) const {
  return dispatcher_->Call(request, options);
}

absl::StatusOr<v1::EditDistanceResponse> Client::EditDistance(
    const v1::EditDistanceRequest& request, const CallOptions& options) const {
  return dispatcher_->Call(request, options);
}

absl::StatusOr<v1::NearestResponse> Client::Nearest(const v1::NearestRequest& request,
                                                    const CallOptions& options) const {
  return dispatcher_->Call(request, options);
}

absl::StatusOr<v1::MultiplyResponse> Client::Multiply(const v1::MultiplyRequest& request,
                                                      const CallOptions& options) const {
  return dispatcher_->Call(request, options);
}

absl::StatusOr<v1::GetServerInfoResponse> Client::GetServerInfo(const CallOptions& options) const {
  const Transport& transport = dispatcher_->transport();
  const std::string method = client::MethodPath("GetServerInfo");
  v1::GetServerInfoResponse info;
  absl::Status status = transport.Call({.method = method}, transport.Begin(options), info);
  if (!status.ok()) return status;
  return info;
}

// The wrapper has the wire format of grpc.health.v1's reply, and an empty request means the whole
// server. Generating those messages here would clash with a program that links its own copy.
absl::StatusOr<client::Health> Client::CheckHealth(const CallOptions& options) const {
  constexpr int kServing = 1;
  const Transport& transport = dispatcher_->transport();
  const std::string method = "/grpc.health.v1.Health/Check";
  google::protobuf::Int32Value state;
  absl::Status status = transport.Call({.method = method}, transport.Begin(options), state);
  if (!status.ok()) return status;
  return state.value() == kServing ? client::Health::kServing : client::Health::kNotServing;
}

absl::StatusOr<std::string> Client::FindSharedMemory(const CallOptions& options) const {
  return dispatcher_->slots().Find(dispatcher_->transport().Begin(options));
}

}  // namespace warpstring
