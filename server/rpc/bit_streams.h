#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <mutex>
#include <set>

#include "server/access/credentials.h"
#include "server/files/poller.h"
#include "server/metrics/metrics.h"
#include "server/rpc/service_context.h"

namespace warpstring {

// Serves the EditBits RPC. It must outlive the gRPC server's shutdown. Thread-safe.
class BitStreams {
 public:
  using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

  BitStreams(const Credentials& credentials, const ServiceContext& service, MethodMetrics& metrics);

  // The result deletes itself.
  Reactor* Open(grpc::CallbackServerContext& context);

  // Each stream, now or later, answers what it has accepted and then ends with UNAVAILABLE.
  void Drain();

 private:
  class Stream;

  void Forget(Stream* stream);
  void Review();

  const Credentials& credentials_;
  const ServiceContext& service_;
  MethodMetrics& metrics_;

  std::mutex mutex_;  // Taken before that of any stream.
  std::set<Stream*> open_;
  bool draining_ = false;

  Poller reviews_;  // Last, so that it ends first.
};

}  // namespace warpstring
