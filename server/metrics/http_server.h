#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "server/files/descriptor.h"
#include "server/net/address.h"

namespace warpstring {

// The content of the pages. Called from the HttpServer's thread until it is destroyed.
struct Pages {
  std::function<std::string()> metrics;  // /metrics
  // An error makes the page answer 503 with its message.
  std::function<absl::Status()> health;     // /healthz
  std::function<absl::Status()> readiness;  // /readyz
};

// Serves the metrics and health pages. One thread polls all connections, because with a thread for
// each, as HTTP libraries have it, a few slow clients would fail the health probes.
class HttpServer {
 public:
  // Fails if the port is in use. `address` is not a Unix socket.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Address& address,
                                                           const Pages& pages);
  ~HttpServer();

  // With the port that was bound.
  const Address& address() const { return address_; }

 private:
  HttpServer(Descriptor listener, Address address, Pages pages);

  void Run() const;

  const Descriptor listener_;
  const Address address_;
  const Pages pages_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace warpstring
