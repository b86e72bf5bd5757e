#include "server/rpc/reception.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/inflate.h"
#include "server/rpc/security.h"

namespace warpstring {
namespace {

// What gRPC keeps for an open call, with the largest headers that it takes.
constexpr int64_t kOpenCallBytes = 32 << 10;

constexpr int64_t kRequestGraceBytes = 32 << 20;

absl::Status TooManyConnections(int limit) {
  return MakeError(absl::StatusCode::kUnavailable,
                   absl::StrCat("this client has its share of the ", limit,
                                " connections that may be open (--max-connections); close some"),
                   {.reason = "TOO_MANY_CONNECTIONS"});
}

}  // namespace

Reception::Reception(const Credentials& credentials, const Ports& ports, Callers& callers,
                     const ServiceContext& service)
    : credentials_(credentials),
      ports_(ports),
      callers_(callers),
      service_(service),
      inflaters_(std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / 2, 2, 8)) {}

absl::StatusOr<Callers::Pass> Reception::Admit(grpc::CallbackServerContext& context, CallKind kind,
                                               absl::Duration timeout) {
  const std::optional<Peer> peer = ports_.PeerOf(context);
  if (!peer) return absl::CancelledError("the connection has closed");
  WS_RETURN_IF_ERROR(Authenticate(credentials_, *peer, context));
  const uint64_t client = ClientKey(credentials_, *peer, context);
  if (peer->connection != nullptr && !callers_.connections()->Claim(*peer->connection, client)) {
    return TooManyConnections(callers_.options().max_connections);
  }
  return callers_.Enter(client, peer->id, [&] { return context.auth_context(); }, kind, timeout);
}

Connection::Charge Reception::ChargeUnlimitedCall(grpc::CallbackServerContext& context) const {
  return {ports_.PeerOf(context).value_or(Peer()).connection, kOpenCallBytes};
}

// It must stay well below where memory is shed, or its sender would be told to retry.
int64_t Reception::max_message_bytes() const {
  return std::min(service_.max_request_bytes + kRequestGraceBytes,
                  callers_.options().max_receive_bytes / 8 * 5);
}

void Reception::Decompress(const Callers::Pass& pass, const grpc::CallbackServerContext& context,
                           grpc::ByteBuffer& message,
                           absl::AnyInvocable<void(const absl::Status&)> done) {
  inflaters_.Add(
      &pass.account(), [this, &pass, &context, &message, done = std::move(done)]() mutable {
        done(context.IsCancelled() ? absl::CancelledError("the call was cancelled")
                                   : Inflate(message, max_message_bytes(),
                                             callers_.connections()->Find(pass.connection())));
      });
}

}  // namespace warpstring
