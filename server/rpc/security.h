#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#include <memory>

#include "server/access/credentials.h"
#include "server/metrics/metrics.h"

namespace warpstring {

// What secures one listening address: nothing, or TLS with the files in force at each handshake.
// A client may connect without a certificate, so that health probes need none, but one that it
// shows must be valid. Keep the result, and `credentials`, until the server has shut down.
std::shared_ptr<grpc::ServerCredentials> MakePortCredentials(const Credentials& credentials);

// OK if the call has every credential that the server asks for. Otherwise it counts the call, and
// returns the status to end it with. It reads only the call's headers and connection.
grpc::Status Authenticate(const Credentials& credentials,
                          const grpc::CallbackServerContext& context, MethodMetrics& metrics);

}  // namespace warpstring
