#include "client/lib/transport.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <limits>
#include <mutex>
#include <random>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "client/lib/explain.h"
#include "warpstring/error_detail.h"

namespace warpstring::client {
namespace {

absl::StatusOr<grpc::ByteBuffer> Serialize(const Transport::Request& request) {
  size_t bytes = request.rows != nullptr ? request.rows->WireBytes() : 0;
  for (const Transport::Message* part : request.parts) {
    if (part != nullptr) bytes += part->ByteSizeLong();
  }
  if (bytes > std::numeric_limits<int32_t>::max()) {
    return absl::ResourceExhaustedError("the request is larger than the 2 GiB that gRPC carries");
  }
  grpc_slice raw = grpc_slice_malloc(bytes);
  uint8_t* next = GRPC_SLICE_START_PTR(raw);
  if (request.rows != nullptr) next = request.rows->WriteWire(next);
  for (const Transport::Message* part : request.parts) {
    if (part != nullptr) next = part->SerializeWithCachedSizesToArray(next);
  }
  const grpc::Slice slice(raw, grpc::Slice::STEAL_REF);
  return grpc::ByteBuffer(&slice, 1);
}

absl::Status Parse(grpc::ByteBuffer& reply, Transport::Message& response) {
  grpc::ProtoBufferReader reader(&reply);
  if (!reader.status().ok() || !response.ParseFromZeroCopyStream(&reader)) {
    return absl::InternalError("the server's reply is malformed");
  }
  return absl::OkStatus();
}

struct Exchange {
  const std::string& method;
  const grpc::ByteBuffer& request;
  const CallLimit& limit;
  grpc::ByteBuffer reply;
};

absl::Status CallOnce(const Route& route, const std::string& token, Exchange& exchange) {
  const CallLimit& limit = exchange.limit;
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  if (limit.deadline != absl::InfiniteFuture()) {
    context.set_deadline(absl::ToChronoTime(limit.deadline));
  }
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  const std::stop_callback cancel(limit.stop, [&context] { context.TryCancel(); });
  grpc::Status status;
  exchange.reply.Clear();
  const auto call = grpc::GenericStub(route.channel)
                        .PrepareUnaryCall(&context, exchange.method, exchange.request, &queue);
  call->StartCall();
  call->Finish(&exchange.reply, &status, &status);
  void* tag = nullptr;
  bool finished = false;
  queue.Next(&tag, &finished);
  if (status.ok()) return absl::OkStatus();
  absl::Status error = FromGrpc(status, route.target, token);
  if (absl::IsDeadlineExceeded(error) && !GetErrorDetail(error).has_value()) {
    return absl::DeadlineExceededError(route.target + " did not answer in time");
  }
  return error;
}

// Whether the call was lost on the way. When a replica stops or dies in mid-call, the code depends
// on the moment, and on how a proxy resets the stream.
bool IsLost(const absl::Status& status) {
  // HTTP/2's ENHANCE_YOUR_CALM, from a server whose buffers are full, says nothing of this request.
  if (absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "RST_STREAM")) {
    return true;
  }
  return (absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsInternal(status) ||
          absl::IsUnknown(status)) &&
         !GetErrorDetail(status).has_value();
}

// Any lost call becomes UNAVAILABLE.
absl::Status Attempt(const ChannelPool::Choice& choice, const std::string& token,
                     const ClientOptions& options, const Transport::Try& call) {
  std::string causes;
  for (const Route* route : choice.routes) {
    absl::Status status = call(*route, token);
    if (!IsLost(status)) return status;
    const std::string cause(status.message());
    absl::StrAppend(&causes, causes.empty() ? "" : "; ",
                    choice.connected ? "the call to " + route->target + " failed: " + cause
                                     : ExplainNoConnection(route->target, options, cause));
  }
  return absl::UnavailableError(causes);
}

// Keeps callers that were refused together from coming back together.
absl::Duration Jitter(absl::Duration backoff) {
  thread_local std::minstd_rand random(std::random_device{}());
  return backoff * std::uniform_real_distribution(0.5, 1.0)(random);
}

// False if a stop request cut it short.
bool Sleep(absl::Duration pause, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, absl::ToChronoNanoseconds(pause),
                                                 [&stop] { return stop.stop_requested(); });
}

absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }

}  // namespace

absl::Status FromGrpc(const grpc::Status& from, const std::string& target,
                      const std::string& token) {
  std::string message = from.error_message();
  // A proxy may quote the header that it refused. Hiding a very short token would garble words.
  if (token.size() >= 6) absl::StrReplaceAll({{token, "[token]"}}, &message);
  if (from.error_code() == grpc::StatusCode::UNAUTHENTICATED) {
    message = absl::StrCat(target, " refused a call ", token.empty() ? "without a" : "with this",
                           " token: ", message);
  }
  absl::Status status(static_cast<absl::StatusCode>(from.error_code()), message);
  v1::StatusDetails trailer;
  if (!trailer.ParseFromString(from.error_details())) return status;
  for (const auto& detail : trailer.details()) {
    if (detail.type_url() == kErrorDetailUrl) {
      status.SetPayload(kErrorDetailUrl, absl::Cord(detail.value()));
    }
  }
  return status;
}

Transport::Transport(ClientOptions options, std::unique_ptr<Access> access)
    : options_(std::move(options)), access_(std::move(access)) {}

CallLimit Transport::Begin(const CallOptions& options) const {
  return {absl::Now() + options.timeout.value_or(options_.timeout), options.stop};
}

absl::Status Transport::Call(const Request& request, const CallLimit& limit,
                             Message& response) const {
  const absl::StatusOr<grpc::ByteBuffer> bytes = Serialize(request);
  if (!bytes.ok()) return bytes.status();
  Exchange exchange = {.method = request.method, .request = *bytes, .limit = limit};
  absl::Status status =
      Retry([&](const Route& route,
                const std::string& token) { return CallOnce(route, token, exchange); },
            bytes->Length(), limit, !request.has_shared_output);
  return status.ok() ? Parse(exchange.reply, response) : status;
}

absl::Status Transport::Retry(const Try& call, size_t request_bytes, const CallLimit& limit,
                              bool may_repeat_lost) const {
  const RetryPolicy& retry = options_.retry;
  absl::Duration backoff = retry.initial_backoff;
  for (int attempt = 1;; ++attempt) {
    const std::shared_ptr<const Access::Snapshot> access = access_->Current();
    const ChannelPool::Choice choice = access->pool->Choose(limit, request_bytes);
    if (choice.connected) has_connected_ = true;
    absl::Status status = Attempt(choice, access->token, options_, call);
    if (status.ok()) return status;
    if (limit.stop.stop_requested()) return Cancelled();
    const bool last = attempt == retry.max_attempts;
    if (absl::IsUnauthenticated(status) && !last) {
      const std::shared_ptr<const Access::Snapshot> fresh = access_->Refresh();
      if (fresh->token != access->token || fresh->pool != access->pool) continue;
    }
    if (!absl::IsUnavailable(status) || !has_connected_) return status;
    if (!may_repeat_lost && choice.connected && IsLost(status)) return status;
    const absl::Duration pause = Jitter(backoff);
    if (last || absl::Now() + pause >= limit.deadline) return status;
    if (!Sleep(pause, limit.stop)) return Cancelled();
    backoff = std::min(2 * backoff, retry.max_backoff);
  }
}

}  // namespace warpstring::client
