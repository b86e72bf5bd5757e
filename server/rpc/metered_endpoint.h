#pragma once

#include <grpc/event_engine/event_engine.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "server/access/tls_session.h"
#include "server/net/connections.h"

namespace warpstring {

// Enters a socket in `connections`, and gives what gRPC should read and write in its place. gRPC
// keeps the very buffers that it reads until their messages are parsed or dropped. So each buffer
// is charged to the connection until it is freed, which counts half-sent messages. gRPC's
// own TLS would copy them out of sight, so with a session that is done here. Null if there is no
// room for the connection.
std::unique_ptr<grpc_event_engine::experimental::EventEngine::Endpoint> MakeMeteredEndpoint(
    std::shared_ptr<grpc_event_engine::experimental::EventEngine> engine,
    std::unique_ptr<grpc_event_engine::experimental::EventEngine::Endpoint> socket,
    std::unique_ptr<TlsSession> tls, std::shared_ptr<Connections> connections);

// The connection's id, from what gRPC gives as the peer of a call on such an endpoint.
std::optional<uint64_t> ConnectionIdOf(std::string_view peer);

}  // namespace warpstring
