#pragma once

#include <grpcpp/server_builder.h>

#include <memory>

#include "server/metrics/metrics.h"
#include "server/rpc/open_streams.h"

namespace warpstring {

// Reflection, for authenticated clients only. gRPC's own service has no way to refuse a call, so it
// runs in a second server that has no port, and gets the questions that pass.
class Reflection {
 public:
  // Puts this in the place of gRPC's reflection in `builder`. Keep the result, and what the
  // references name, until that server is destroyed.
  static std::unique_ptr<Reflection> AddTo(grpc::ServerBuilder& builder, OpenStreams& streams,
                                           MethodMetrics& metrics);

  virtual ~Reflection() = default;
};

}  // namespace warpstring
