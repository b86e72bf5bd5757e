#include "client/lib/transport.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>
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
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "warpstring/error_detail.h"

namespace warpstring::client {
namespace {

bool IsLoopback(const std::string& address) {
  return address.starts_with("127.") || address.starts_with("localhost:") ||
         address.starts_with("[::1]:");
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Channels with equal arguments would otherwise share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Calls fail at once while gRPC waits to reconnect, which by default lasts up to two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // gRPC would send even loopback traffic to the environment's https_proxy.
  if (IsLoopback(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::StatusOr<grpc::ByteBuffer> Serialize(std::initializer_list<const Transport::Message*> parts) {
  size_t bytes = 0;
  for (const Transport::Message* part : parts) bytes += part->ByteSizeLong();
  if (bytes > std::numeric_limits<int32_t>::max()) {
    return absl::ResourceExhaustedError("a request must be under 2 GiB");
  }
  grpc_slice raw = grpc_slice_malloc(bytes);
  uint8_t* next = GRPC_SLICE_START_PTR(raw);
  for (const Transport::Message* part : parts) next = part->SerializeWithCachedSizesToArray(next);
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

absl::Status FromGrpc(const grpc::Status& from) {
  absl::Status status(static_cast<absl::StatusCode>(from.error_code()), from.error_message());
  v1::StatusDetails trailer;
  if (!trailer.ParseFromString(from.error_details())) return status;
  for (const auto& detail : trailer.details()) {
    if (detail.type_url() == kErrorDetailUrl) {
      status.SetPayload(kErrorDetailUrl, absl::Cord(detail.value()));
    }
  }
  return status;
}

absl::Status CallOnce(const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
                      const grpc::ByteBuffer& request, const CallLimit& limit,
                      Transport::Message& response) {
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  if (limit.deadline != absl::InfiniteFuture()) {
    context.set_deadline(absl::ToChronoTime(limit.deadline));
  }
  const std::stop_callback cancel(limit.stop, [&context] { context.TryCancel(); });
  grpc::ByteBuffer reply;
  grpc::Status status;
  const auto call = grpc::GenericStub(channel).PrepareUnaryCall(&context, method, request, &queue);
  call->StartCall();
  call->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool finished = false;
  queue.Next(&tag, &finished);
  return status.ok() ? Parse(reply, response) : FromGrpc(status);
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

absl::Status NoServer(const std::string& address, const absl::Status& cause) {
  return absl::UnavailableError(absl::StrCat(
      "no server answers at ", address,
      ": start one with `warpstring-server`, or check the address (", cause.message(), ")"));
}

}  // namespace

Transport::Transport(ClientOptions options) : options_(std::move(options)) {
  for (int i = 0; i < options_.connections; ++i) channels_.push_back(OpenChannel(options_.address));
}

CallLimit Transport::Begin(const CallOptions& options) const {
  return {absl::Now() + options.timeout.value_or(options_.timeout), options.stop};
}

absl::Status Transport::Call(const std::string& method,
                             std::initializer_list<const Message*> request_parts,
                             const CallLimit& limit, Message& response) const {
  const absl::StatusOr<grpc::ByteBuffer> request = Serialize(request_parts);
  if (!request.ok()) return request.status();
  const RetryPolicy& retry = options_.retry;
  absl::Duration backoff = retry.initial_backoff;
  for (int attempt = 1;; ++attempt) {
    const auto& channel = channels_[next_channel_++ % channels_.size()];
    absl::Status status = CallOnce(channel, method, *request, limit, response);
    if (status.ok()) return status;
    const bool from_server = GetErrorDetail(status).has_value();
    if (absl::IsDeadlineExceeded(status) && !from_server) {
      return absl::DeadlineExceededError(options_.address + " did not answer in time");
    }
    if (!absl::IsUnavailable(status)) return status;
    if (!from_server &&
        channel->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
      return NoServer(options_.address, status);
    }
    const absl::Duration pause = Jitter(backoff);
    if (attempt == retry.max_attempts || absl::Now() + pause >= limit.deadline) return status;
    if (!Sleep(pause, limit.stop)) return absl::CancelledError("the call was cancelled");
    backoff = std::min(2 * backoff, retry.max_backoff);
  }
}

}  // namespace warpstring::client
