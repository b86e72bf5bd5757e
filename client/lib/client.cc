#include "warpstring/client.h"

#include <initializer_list>
#include <optional>
#include <string>

#include "client/lib/pattern_set_state.h"
#include "client/lib/transport.h"
#include "google/protobuf/wrappers.pb.h"

namespace warpstring {
namespace {

using client::CallOptions;
using client::Transport;

absl::Status CheckOptions(const ClientOptions& options) {
  if (options.connections < 1) return absl::InvalidArgumentError("connections must be at least 1");
  if (options.timeout <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("timeout must be positive");
  }
  const client::RetryPolicy& retry = options.retry;
  if (retry.max_attempts < 1 || retry.initial_backoff < absl::ZeroDuration() ||
      retry.max_backoff < retry.initial_backoff) {
    return absl::InvalidArgumentError(
        "retry needs max_attempts >= 1 and 0 <= initial_backoff <= max_backoff");
  }
  return absl::OkStatus();
}

template <typename Response>
absl::StatusOr<Response> Call(const Transport& transport, const std::string& name,
                              std::initializer_list<const Transport::Message*> request_parts,
                              const client::CallLimit& limit) {
  Response response;
  absl::Status status =
      transport.Call("/warpstring.v1.StringService/" + name, request_parts, limit, response);
  if (!status.ok()) return status;
  return response;
}

bool IsUnknownSetId(const absl::Status& status) {
  if (!absl::IsNotFound(status)) return false;
  const std::optional<v1::ErrorDetail> detail = client::GetErrorDetail(status);
  return detail.has_value() && detail->reason() == "UNKNOWN_SET_ID";
}

}  // namespace

client::PatternSet::PatternSet(v1::Patterns patterns)
    : state_(std::make_shared<State>(std::move(patterns))) {}

absl::StatusOr<Client> Client::Create(const ClientOptions& options) {
  if (absl::Status status = CheckOptions(options); !status.ok()) return status;
  absl::StatusOr<std::unique_ptr<client::Access>> access = client::Access::Create(options);
  if (!access.ok()) return access.status();
  return Client(std::make_shared<const Transport>(options, *std::move(access)));
}

absl::StatusOr<v1::TransformResponse> Client::Transform(const v1::TransformRequest& request,
                                                        const CallOptions& options) const {
  return Call<v1::TransformResponse>(*transport_, "Transform", {&request},
                                     transport_->Begin(options));
}

absl::StatusOr<v1::SearchResponse> Client::Search(const v1::SearchRequest& request,
                                                  const CallOptions& options) const {
  return Call<v1::SearchResponse>(*transport_, "Search", {&request}, transport_->Begin(options));
}

absl::StatusOr<v1::SearchResponse> Client::Search(const v1::SearchRequest& request,
                                                  const client::PatternSet& patterns,
                                                  const CallOptions& options) const {
  if (request.has_patterns()) {
    return absl::InvalidArgumentError("a search with a PatternSet must leave `patterns` unset");
  }
  const client::CallLimit limit = transport_->Begin(options);
  client::PatternSet::State& set = *patterns.state_;
  if (const std::optional<client::PatternSet::State::Reference> known = set.Refer()) {
    auto response =
        Call<v1::SearchResponse>(*transport_, "Search", {&request, &known->by_id}, limit);
    if (!IsUnknownSetId(response.status())) return response;
    set.NoteMiss(*known);
  }
  auto response = Call<v1::SearchResponse>(*transport_, "Search", {&request, &set.InFull()}, limit);
  if (response.ok() && !response->set_id().empty()) set.SetId(response->set_id());
  return response;
}

absl::StatusOr<v1::HashResponse> Client::Hash(const v1::HashRequest& request,
                                              const CallOptions& options) const {
  return Call<v1::HashResponse>(*transport_, "Hash", {&request}, transport_->Begin(options));
}

absl::StatusOr<v1::HashWindowsResponse> Client::HashWindows(const v1::HashWindowsRequest& request,
                                                            const CallOptions& options) const {
  return Call<v1::HashWindowsResponse>(*transport_, "HashWindows", {&request},
                                       transport_->Begin(options));
}

absl::StatusOr<v1::MultiplyResponse> Client::Multiply(const v1::MultiplyRequest& request,
                                                      const CallOptions& options) const {
  return Call<v1::MultiplyResponse>(*transport_, "Multiply", {&request},
                                    transport_->Begin(options));
}

absl::StatusOr<v1::GetServerInfoResponse> Client::GetServerInfo(const CallOptions& options) const {
  const v1::GetServerInfoRequest request;
  return Call<v1::GetServerInfoResponse>(*transport_, "GetServerInfo", {&request},
                                         transport_->Begin(options));
}

// The wrappers have the wire format of grpc.health.v1's messages. Generating those here would
// clash with a program that links its own copy.
absl::StatusOr<client::Health> Client::CheckHealth(const CallOptions& options) const {
  constexpr int kServing = 1;
  const google::protobuf::StringValue whole_server;
  google::protobuf::Int32Value state;
  absl::Status status = transport_->Call("/grpc.health.v1.Health/Check", {&whole_server},
                                         transport_->Begin(options), state);
  if (!status.ok()) return status;
  return state.value() == kServing ? client::Health::kServing : client::Health::kNotServing;
}

}  // namespace warpstring
