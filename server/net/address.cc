#include "server/net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace warpstring {
namespace {

constexpr size_t kMaxUnixPathBytes = sizeof(sockaddr_un::sun_path) - 1;

absl::Status CannotListen(const Address& address, const std::string& cause) {
  return absl::UnavailableError(absl::StrCat("cannot listen on ", address.ToString(), ": ", cause));
}

absl::Status CannotListen(const Address& address, int error) {
  return CannotListen(address, std::generic_category().message(error));
}

SocketName NameOf(const void* bytes, socklen_t size) {
  SocketName name = {.size = size};
  std::memcpy(&name.storage, bytes, size);
  return name;
}

// Returns errno, or 0 if a socket could be bound.
int TryBind(const SocketName& name) {
  const int probe = socket(name.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return errno;
  const int on = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  const int error = bind(probe, name.get(), name.size) == 0 ? 0 : errno;
  close(probe);
  return error;
}

bool HasListener(const SocketName& name) {
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (probe < 0) return false;
  // One that we may not connect to could be live.
  const bool answered =
      connect(probe, name.get(), name.size) == 0 || errno == EAGAIN || errno == EACCES;
  close(probe);
  return answered;
}

absl::Status CheckUnixSocket(const Address& address, const SocketName& name) {
  std::error_code ignored;
  if (std::filesystem::is_socket(address.unix_path, ignored)) {
    // One that nobody answers was left by a crash, and gRPC replaces it.
    return HasListener(name) ? CannotListen(address, EADDRINUSE) : absl::OkStatus();
  }
  if (const int error = TryBind(name); error != 0) {
    return CannotListen(address, error == EADDRINUSE ? EEXIST : error);
  }
  std::filesystem::remove(address.unix_path, ignored);
  return absl::OkStatus();
}

absl::Status CheckPort(const Address& address, const std::vector<SocketName>& names) {
  bool bound = false;
  int error = 0;
  for (const SocketName& name : names) {
    error = TryBind(name);
    if (error == EADDRINUSE) return CannotListen(address, error);
    bound = bound || error == 0;
  }
  return bound ? absl::OkStatus() : CannotListen(address, error);
}

}  // namespace

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  if (absl::string_view path = text; absl::ConsumePrefix(&path, "unix:")) {
    if (absl::StartsWith(path, "///")) path.remove_prefix(2);  // gRPC's unix:///PATH.
    if (path.empty() || path.size() > kMaxUnixPathBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("the path in '", text, "' must have 1 to ", kMaxUnixPathBytes, " bytes"));
    }
    return Address{.unix_path = std::string(path)};
  }
  const size_t colon = text.rfind(':');
  Address address{.host = text.substr(0, colon)};
  const bool bracketed = address.host.starts_with('[') && address.host.ends_with(']');
  if (bracketed) address.host = address.host.substr(1, address.host.size() - 2);
  if (colon == std::string::npos || address.host.empty() ||
      absl::StrContains(address.host, ':') != bracketed ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not an address such as 127.0.0.1:50051 or [::1]:50051"));
  }
  return address;
}

bool Address::IsLocal() const {
  if (is_unix() || host == "localhost") return true;
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  in6_addr v6{};
  return inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

std::string Address::ToString() const {
  if (is_unix()) return absl::StrCat("unix:", unix_path);
  if (absl::StrContains(host, ':')) return absl::StrCat("[", host, "]:", port);
  return absl::StrCat(host, ":", port);
}

absl::StatusOr<std::vector<SocketName>> Resolve(const Address& address) {
  if (address.is_unix()) {
    sockaddr_un name{.sun_family = AF_UNIX};
    address.unix_path.copy(name.sun_path, kMaxUnixPathBytes);
    return std::vector{NameOf(&name, sizeof(name))};
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = absl::StrCat(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    return CannotListen(address, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::vector<SocketName> names;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    names.push_back(NameOf(entry->ai_addr, entry->ai_addrlen));
  }
  return names;
}

absl::Status CheckCanListen(const Address& address) {
  const absl::StatusOr<std::vector<SocketName>> names = Resolve(address);
  if (!names.ok()) return names.status();
  return address.is_unix() ? CheckUnixSocket(address, names->front()) : CheckPort(address, *names);
}

}  // namespace warpstring
