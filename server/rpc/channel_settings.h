#pragma once

#include <grpcpp/server_builder.h>

namespace warpstring {

// A connection whose other end has gone is found by a ping.
inline constexpr int kPingMillis = 300'000;
inline constexpr int kPingTimeoutMillis = 60'000;

// How gRPC carries calls. The empty service that the benchmarks compare with shares these.
inline void ApplyChannelSettings(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
}

}  // namespace warpstring
