#pragma once

#include <grpcpp/server_context.h>

#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/access/credentials.h"
#include "server/metrics/metrics.h"
#include "server/rpc/callers.h"
#include "server/rpc/security.h"
#include "server/rpc/service_context.h"
#include "server/rpc/wire.h"

namespace warpstring {

// What every call but a health check passes on its headers alone, before a message of it is read.
class Reception {
 public:
  Reception(const Credentials& credentials, Callers& callers, const ServiceContext& service)
      : credentials_(credentials), callers_(callers), service_(service) {}

  absl::StatusOr<Callers::Pass> Admit(grpc::CallbackServerContext& context, CallKind kind,
                                      absl::Duration timeout) {
    if (absl::Status status = Authenticate(credentials_, context); !status.ok()) return status;
    return callers_.Enter(
        ClientKey(credentials_, context), [&] { return context.auth_context(); }, kind, timeout);
  }

  const Credentials& credentials() const { return credentials_; }
  Callers& callers() { return callers_; }
  const ServiceContext& service() const { return service_; }

 private:
  const Credentials& credentials_;
  Callers& callers_;
  const ServiceContext& service_;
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
  Refusal(const absl::Status& cause, MethodMetrics& metrics) {
    this->Finish(CountRefusal(cause, metrics));
  }

  void OnDone() override { delete this; }
};

}  // namespace warpstring
