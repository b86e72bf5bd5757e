#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/lib/channel_pool.h"
#include "google/protobuf/io/zero_copy_stream.h"

namespace warpstring::cli::bench {

struct Connection {
  client::Route route;
  std::string token;  // Empty for none.
};

// One thread's calls, which make progress while it is in Poll. A slot is a number that stands for
// one call in flight, and slot s uses connection s % connections.size().
class Link {
 public:
  using Bytes = google::protobuf::io::ZeroCopyInputStream;

  struct Setup {
    std::vector<Connection> connections;
    std::shared_ptr<std::string> wire;
    // Runs within Poll, once for each Send, and must not call the link.
    std::function<void(size_t slot, const absl::StatusOr<Bytes*>& reply)> on_reply;
  };

  // A call of `method` for each request.
  static std::unique_ptr<Link> Unary(Setup setup, std::string method);
  // A message for each request, on a Stream for each connection. One that ends is opened again.
  static std::unique_ptr<Link> Streaming(Setup setup);

  // Every Send must have had its reply.
  virtual ~Link() = default;

  // `request` lies in the wire, and is not copied.
  virtual void Send(size_t slot, std::string_view request, std::string_view suffix) = 0;
  // Hastens the reply, as an error. On a stream, the messages beside it fail too.
  virtual void Cancel(size_t slot) = 0;
  // Handles one event, or waits in vain: up to two milliseconds too long, unless `wait` is zero.
  // Returns whether there was one.
  virtual bool Poll(std::chrono::nanoseconds wait) = 0;
};

}  // namespace warpstring::cli::bench
