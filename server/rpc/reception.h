#pragma once

#include <grpcpp/server_context.h>

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/access/credentials.h"
#include "server/metrics/metrics.h"
#include "server/rpc/callers.h"
#include "server/rpc/fair_pool.h"
#include "server/rpc/ports.h"
#include "server/rpc/service_context.h"
#include "server/rpc/wire.h"

namespace warpstring {

// What every call but a health check passes on its headers alone, before a message of it is read.
class Reception {
 public:
  Reception(const Credentials& credentials, const Ports& ports, Callers& callers,
            const ServiceContext& service);

  absl::StatusOr<Callers::Pass> Admit(grpc::CallbackServerContext& context, CallKind kind,
                                      absl::Duration timeout);

  // A call that is not admitted is under no limit on calls, yet stays open until its client has
  // read the reply. So it counts as memory of its connection.
  Connection::Charge ChargeUnlimitedCall(grpc::CallbackServerContext& context) const;

  // Inflates an admitted call's message on another thread, which then calls `done`. The call must
  // not finish before that.
  void Decompress(const Callers::Pass& pass, const grpc::CallbackServerContext& context,
                  grpc::ByteBuffer& message, absl::AnyInvocable<void(const absl::Status&)> done);

  // A message somewhat over --max-request-bytes is still received, so that its error can name the
  // flag. gRPC itself refuses one over this.
  int64_t max_message_bytes() const;

  const Credentials& credentials() const { return credentials_; }
  Callers& callers() { return callers_; }
  const ServiceContext& service() const { return service_; }

 private:
  const Credentials& credentials_;
  const Ports& ports_;
  Callers& callers_;
  const ServiceContext& service_;
  FairPool inflaters_;
};

// Counts a call that ends outside of any request, and gives the status to end it with.
inline grpc::Status CountRefusal(const absl::Status& cause, MethodMetrics& metrics) {
  metrics.CountCall(cause.code(), absl::ZeroDuration(), std::nullopt);
  return ToGrpcStatus(cause);
}

// Ends a call unread, and deletes itself.
template <typename Reactor>
class Refusal final : public Reactor {
 public:
  Refusal(const Reception& reception, grpc::CallbackServerContext& context, grpc::Status status)
      : charge_(reception.ChargeUnlimitedCall(context)) {
    this->Finish(std::move(status));
  }

  void OnDone() override { delete this; }

 private:
  const Connection::Charge charge_;
};

}  // namespace warpstring
