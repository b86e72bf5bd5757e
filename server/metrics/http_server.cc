#include "server/metrics/http_server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <list>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

constexpr size_t kMaxHttpConnections = 256;  // One more closes the oldest.
constexpr size_t kMaxHttpRequestBytes = 16 << 10;
constexpr std::chrono::seconds kHttpConnectionTime{10};
constexpr int kHttpPollMillis = 250;

struct HttpPage {
  const char* status;
  std::string body;
  const char* type = "text/plain";
};

HttpPage Probe(const absl::Status& state) {
  if (state.ok()) return {"200 OK", "ok\n"};
  return {"503 Service Unavailable", absl::StrCat(state.message(), "\n")};
}

// `words` are those of the request's first line.
HttpPage FindPage(const std::vector<absl::string_view>& words, const Pages& pages) {
  if (words.size() != 3 || !absl::StartsWith(words[2], "HTTP/1.")) return {"400 Bad Request", ""};
  if (words[0] != "GET" && words[0] != "HEAD") return {"405 Method Not Allowed", ""};
  const absl::string_view path = words[1].substr(0, words[1].find('?'));
  if (path == "/healthz") return Probe(pages.health());
  if (path == "/readyz") return Probe(pages.readiness());
  if (path != "/metrics") return {"404 Not Found", ""};
  return {"200 OK", pages.metrics(), "text/plain; version=0.0.4; charset=utf-8"};
}

std::string Respond(absl::string_view request, const Pages& pages) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(request.substr(0, request.find('\n')), absl::MaxSplits(' ', 2));
  const HttpPage page = FindPage(words, pages);
  return absl::StrCat("HTTP/1.1 ", page.status, "\r\nContent-Type: ", page.type,
                      "\r\nContent-Length: ", page.body.size(), "\r\nConnection: close\r\n\r\n",
                      words[0] == "HEAD" ? "" : page.body);
}

// One request and its response.
struct HttpExchange {
  // Does what it can without waiting. False once the connection should close.
  bool Proceed(const Pages& pages) {
    if (response.empty()) {
      std::array<char, 4096> chunk;
      const ssize_t size = recv(socket.get(), chunk.data(), chunk.size(), 0);
      if (size <= 0) return size < 0 && errno == EAGAIN;
      request.append(chunk.data(), size);
      if (!absl::StrContains(request, "\n\r\n") && !absl::StrContains(request, "\n\n")) {
        return request.size() < kMaxHttpRequestBytes;
      }
      response = Respond(request, pages);
    }
    const ssize_t size = send(socket.get(), &response[sent], response.size() - sent, MSG_NOSIGNAL);
    if (size < 0) return errno == EAGAIN;
    sent += size;
    return sent < response.size();
  }

  Descriptor socket;
  std::chrono::steady_clock::time_point end;
  std::string request;
  std::string response;
  size_t sent = 0;
};

// On the first of the host's addresses that will do. Holds -1 if none does.
Descriptor ListenOnPort(const Address& address) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.host.c_str(), absl::StrCat(address.port).c_str(), &hints, &found) != 0) {
    return Descriptor();
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    Descriptor listener(socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int on = 1;
    const int off = 0;
    setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
    if (bind(listener.get(), entry->ai_addr, entry->ai_addrlen) == 0 &&
        listen(listener.get(), SOMAXCONN) == 0) {
      return listener;
    }
  }
  return Descriptor();
}

int BoundPort(const Descriptor& listener) {
  sockaddr_in6 name{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof(name);
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&name), &size);
  return ntohs(name.sin6_port);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                              const Pages& pages) {
  WS_RETURN_IF_ERROR(CheckCanListen(address));
  Descriptor listener = ListenOnPort(address);
  if (listener.get() < 0) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", address.ToString()));
  }
  Address bound = {.host = address.host, .port = BoundPort(listener)};
  return std::unique_ptr<HttpServer>(new HttpServer(std::move(listener), std::move(bound), pages));
}

HttpServer::HttpServer(Descriptor listener, Address address, Pages pages)
    : listener_(std::move(listener)),
      address_(std::move(address)),
      pages_(std::move(pages)),
      thread_([this] { Run(); }) {}

HttpServer::~HttpServer() {
  stopping_ = true;
  shutdown(listener_.get(), SHUT_RDWR);  // Ends the poll.
  thread_.join();
}

void HttpServer::Run() const {
  std::list<HttpExchange> open;  // The oldest first.
  std::vector<pollfd> watched;
  bool accepting = true;
  while (!stopping_) {
    watched = {{accepting ? listener_.get() : -1, POLLIN, 0}};
    for (const HttpExchange& exchange : open) {
      const auto event = static_cast<int16_t>(exchange.response.empty() ? POLLIN : POLLOUT);
      watched.push_back({exchange.socket.get(), event, 0});
    }
    poll(watched.data(), watched.size(), kHttpPollMillis);
    const auto now = std::chrono::steady_clock::now();
    size_t index = 0;
    for (auto exchange = open.begin(); exchange != open.end();) {
      const bool goes_on = watched[++index].revents == 0 || exchange->Proceed(pages_);
      exchange = goes_on && now < exchange->end ? std::next(exchange) : open.erase(exchange);
    }
    accepting = true;
    if (watched[0].revents == 0) continue;
    Descriptor peer(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (peer.get() < 0) {
      accepting = errno != EMFILE && errno != ENFILE;  // Otherwise it would spin.
      continue;
    }
    if (open.size() == kMaxHttpConnections) open.pop_front();
    open.push_back({.socket = std::move(peer), .end = now + kHttpConnectionTime});
  }
}

}  // namespace warpstring
