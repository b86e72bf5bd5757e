#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "client/lib/access.h"
#include "client/lib/call_limit.h"
#include "client/lib/row_slice.h"
#include "google/protobuf/message_lite.h"
#include "warpstring/client_options.h"

namespace grpc {
class Status;
}  // namespace grpc

namespace warpstring::client {

// The error of a call to `target`, with its ErrorDetail and without the token.
absl::Status FromGrpc(const grpc::Status& from, const std::string& target,
                      const std::string& token);

// The full name of one of StringService's methods.
inline std::string MethodPath(const std::string& name) {
  return "/warpstring.v1.StringService/" + name;
}

// Unary calls with retries. Thread-safe.
class Transport {
 public:
  using Message = google::protobuf::MessageLite;

  struct Request {
    const std::string& method;
    // The server sees the merge of these messages, and of `rows`. That adds fields to a caller's
    // request without copying it. Any may be null.
    std::array<const Message*, 4> parts = {};
    const RowSlice* rows = nullptr;
    // Such a request is not repeated once lost, as the server may still be writing its area.
    bool has_shared_output = false;
  };

  Transport(ClientOptions options, std::unique_ptr<Access> access);

  // Starts the clock for one call of the public interface.
  CallLimit Begin(const CallOptions& options) const;

  absl::Status Call(const Request& request, const CallLimit& limit, Message& response) const;

  // One try at a call, with the token to send. It may be given several routes in turn.
  using Try = std::function<absl::Status(const Route&, const std::string& token)>;

  // Repeats a call as ClientOptions::retry says.
  absl::Status Retry(const Try& call, size_t request_bytes, const CallLimit& limit,
                     bool may_repeat_lost = true) const;

 private:
  const ClientOptions options_;
  const std::unique_ptr<Access> access_;
  // Until then, failing to connect means a mistake to report, rather than a restart to sit out.
  mutable std::atomic<bool> has_connected_ = false;
};

}  // namespace warpstring::client
