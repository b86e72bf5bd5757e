#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <memory>

#include "server/metrics/metrics.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/reception.h"

namespace warpstring {

// An operation, whether it comes as a unary call or as a message of a stream.
struct Method {
  MethodMetrics& metrics;
  std::unique_ptr<Codec> (*make_codec)();  // Null for GetServerInfo.
};

// gRPC would receive a unary call's whole request before it told of the call. So the server takes
// it for a stream of one message, which is the same on the wire.
using UnaryReactor = grpc::ServerReadReactor<grpc::ByteBuffer>;

// The result deletes itself.
UnaryReactor* ServeUnary(Reception& reception, const Method& method,
                         grpc::CallbackServerContext& context, grpc::ByteBuffer& response);

}  // namespace warpstring
