#pragma once

#include <atomic>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "google/protobuf/message_lite.h"
#include "warpstring/client_options.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace warpstring::client {

// When to give up on a call.
struct CallLimit {
  absl::Time deadline;
  std::stop_token stop;
};

// Unary calls with retries: all that the library needs from gRPC. Thread-safe.
class Transport {
 public:
  using Message = google::protobuf::MessageLite;

  explicit Transport(ClientOptions options);

  // Starts the clock for one call of the public interface.
  CallLimit Begin(const CallOptions& options) const;

  // The server sees the merge of `request_parts`, which are messages of one type. That adds a
  // field to a caller's request without copying it.
  absl::Status Call(const std::string& method, std::initializer_list<const Message*> request_parts,
                    const CallLimit& limit, Message& response) const;

 private:
  const ClientOptions options_;
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  mutable std::atomic<size_t> next_channel_ = 0;
};

}  // namespace warpstring::client
