#pragma once

#include <grpcpp/server_context.h>

#include <cstdint>

#include "absl/status/status.h"
#include "server/access/credentials.h"
#include "server/rpc/ports.h"

namespace warpstring {

absl::Status CheckToken(const TokenSet& tokens, const grpc::CallbackServerContext& context);

// OK if the call has every credential that the server asks for. It reads only the call's headers.
absl::Status Authenticate(const Credentials& credentials, const Peer& peer,
                          const grpc::CallbackServerContext& context);

// Tells the clients of authenticated calls apart: by token, or else by certificate, or else by
// connection.
uint64_t ClientKey(const Credentials& credentials, const Peer& peer,
                   const grpc::CallbackServerContext& context);

}  // namespace warpstring
