#pragma once

#include <grpcpp/server_builder.h>

namespace warpstring {

// How gRPC carries calls. The empty service that the benchmarks compare with shares these.
inline void ApplyChannelSettings(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
}

}  // namespace warpstring
