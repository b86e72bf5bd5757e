#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "server/access/credentials.h"

namespace warpstring {

// What secures one listening address: nothing, or TLS with the files in force at each handshake.
// A client may connect without a certificate, so that health probes need none, but one that it
// shows must be valid. Keep the result, and `credentials`, until the server has shut down.
std::shared_ptr<grpc::ServerCredentials> MakePortCredentials(const Credentials& credentials);

// OK if the call has every credential that the server asks for. It reads only the call's headers
// and connection.
absl::Status Authenticate(const Credentials& credentials,
                          const grpc::CallbackServerContext& context);

// Tells the clients of authenticated calls apart: by token, or else by certificate, or else by
// connection. A connection's key is its own for as long as context.auth_context() is kept.
uint64_t ClientKey(const Credentials& credentials, grpc::CallbackServerContext& context);

}  // namespace warpstring
