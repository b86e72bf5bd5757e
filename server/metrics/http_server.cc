#include "server/metrics/http_server.h"

#include <httplib.h>
#include <sys/socket.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

constexpr int kThreads = 8;

httplib::Server::Handler Probe(std::function<absl::Status()> check) {
  return [check = std::move(check)](const httplib::Request&, httplib::Response& response) {
    const absl::Status status = check();
    response.status = status.ok() ? 200 : 503;
    response.set_content(status.ok() ? "ok\n" : absl::StrCat(status.message(), "\n"), "text/plain");
  };
}

void Configure(httplib::Server& server) {
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // In place of the default SO_REUSEPORT, which would share a busy port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  // An open connection holds a thread, which would keep probes and the exit waiting.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(1);
  server.set_read_timeout(1);
  server.set_payload_max_length(4096);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                              const Pages& pages) {
  WS_RETURN_IF_ERROR(CheckCanListen(address));
  auto server = std::make_unique<httplib::Server>();
  Configure(*server);
  server->Get("/metrics",
              [render = pages.metrics](const httplib::Request&, httplib::Response& response) {
                response.set_content(render(), "text/plain; version=0.0.4; charset=utf-8");
              });
  server->Get("/healthz", Probe(pages.health));
  server->Get("/readyz", Probe(pages.readiness));

  Address bound = address;
  if (address.port == 0) bound.port = server->bind_to_any_port(address.host);
  if (address.port == 0 ? bound.port < 0 : !server->bind_to_port(address.host, address.port)) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", address.ToString()));
  }
  return std::unique_ptr<HttpServer>(new HttpServer(std::move(server), std::move(bound)));
}

HttpServer::HttpServer(std::unique_ptr<httplib::Server> bound, Address address)
    : server_(std::move(bound)),
      address_(std::move(address)),
      listener_([this] { server_->listen_after_bind(); }) {
  // Until then, stop() would do nothing.
  while (!server_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() {
  server_->stop();
  listener_.join();
}

}  // namespace warpstring
