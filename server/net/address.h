#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace warpstring {

// Where a server listens: a host and port, or a Unix socket.
struct Address {
  std::string host;  // An IPv6 address has no brackets here.
  int port = 0;      // 0 asks for any free one.
  std::string unix_path;

  // Reads HOST:PORT, [IPV6]:PORT or unix:PATH.
  static absl::StatusOr<Address> Parse(const std::string& text);

  bool is_unix() const { return !unix_path.empty(); }

  // Whether only this machine can connect. Of all host names, only localhost counts.
  bool IsLocal() const;

  // In the form that Parse and gRPC read.
  std::string ToString() const;

  bool operator==(const Address&) const = default;
};

// An address in the kernel's form.
struct SocketName {
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

  sockaddr_storage storage = {};
  socklen_t size = 0;
};

// One or more.
absl::StatusOr<std::vector<SocketName>> Resolve(const Address& address);

// Says why nothing could listen there now. Our libraries do not: they give no cause, settle for
// one of a name's addresses, and take over another process's Unix socket.
absl::Status CheckCanListen(const Address& address);

}  // namespace warpstring
