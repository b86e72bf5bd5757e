#pragma once

#include <atomic>
#include <initializer_list>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "client/lib/access.h"
#include "client/lib/call_limit.h"
#include "google/protobuf/message_lite.h"
#include "warpstring/client_options.h"

namespace grpc {
class Status;
}  // namespace grpc

namespace warpstring::client {

// The error of a call to `target`, with its ErrorDetail and without the token.
absl::Status FromGrpc(const grpc::Status& from, const std::string& target,
                      const std::string& token);

// Unary calls with retries. Thread-safe.
class Transport {
 public:
  using Message = google::protobuf::MessageLite;

  Transport(ClientOptions options, std::unique_ptr<Access> access);

  // Starts the clock for one call of the public interface.
  CallLimit Begin(const CallOptions& options) const;

  // The server sees the merge of `request_parts`, which are messages of one type. That adds a
  // field to a caller's request without copying it.
  absl::Status Call(const std::string& method, std::initializer_list<const Message*> request_parts,
                    const CallLimit& limit, Message& response) const;

 private:
  const ClientOptions options_;
  const std::unique_ptr<Access> access_;
  // Until then, failing to connect means a mistake to report, rather than a restart to sit out.
  mutable std::atomic<bool> has_connected_ = false;
};

}  // namespace warpstring::client
