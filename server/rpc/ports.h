#pragma once

#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "server/access/credentials.h"
#include "server/net/address.h"
#include "server/net/connections.h"

namespace warpstring {

// The connection that a call came on.
struct Peer {
  uint64_t id = 0;                         // Its own while the call's auth_context() is kept.
  std::optional<uint64_t> certificate;     // A hash of the one that the handshake verified.
  std::shared_ptr<Connection> connection;  // Null where gRPC keeps the ports.
};

// Where connections come from, with TLS by the files in force at each handshake. Keep it until the
// server is destroyed, and the credentials and addresses until then too.
class Ports {
 public:
  virtual ~Ports() = default;

  // Before and after the server is built. Between them they bind the addresses, and fill in the
  // ports that are zero.
  virtual absl::Status Prepare(grpc::ServerBuilder& builder, std::vector<Address>& addresses) = 0;
  virtual absl::Status Open() = 0;

  // Before the server shuts down.
  virtual void Close() = 0;

  // Empty if the connection has closed.
  virtual std::optional<Peer> PeerOf(grpc::CallbackServerContext& context) const = 0;

  // Call it twice a second.
  virtual void Review() = 0;
};

// Enters each connection in `connections`. It needs gRPC 1.83.
std::unique_ptr<Ports> MakeMeteredPorts(const Credentials& credentials,
                                        std::shared_ptr<Connections> connections);

// For older versions, which take no endpoints but their own. All connections share one limit, at
// which gRPC resets the calls of any of them.
std::unique_ptr<Ports> MakePlainPorts(const Credentials& credentials, int max_connections,
                                      int64_t max_receive_bytes);

}  // namespace warpstring
