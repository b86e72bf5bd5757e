#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "server/net/address.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace warpstring {

// The content of the pages. Called from several threads until the HttpServer is destroyed.
struct Pages {
  std::function<std::string()> metrics;  // /metrics
  // An error makes the page answer 503 with its message.
  std::function<absl::Status()> health;     // /healthz
  std::function<absl::Status()> readiness;  // /readyz
};

// Serves the metrics and health pages on threads of its own.
class HttpServer {
 public:
  // Fails if the port is in use. `address` is not a Unix socket.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Address& address,
                                                           const Pages& pages);
  ~HttpServer();

  // With the port that was bound.
  const Address& address() const { return address_; }

 private:
  HttpServer(std::unique_ptr<httplib::Server> bound, Address address);

  const std::unique_ptr<httplib::Server> server_;
  const Address address_;
  std::thread listener_;
};

}  // namespace warpstring
