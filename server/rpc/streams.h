#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "server/access/credentials.h"
#include "server/files/poller.h"
#include "server/metrics/metrics.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/service_context.h"

namespace warpstring {

// An operation, whether it comes as a unary call or as a message of a stream.
struct Method {
  MethodMetrics& metrics;
  std::unique_ptr<Codec> (*make_codec)();
};

// Serves the Stream RPC. It must outlive the gRPC server's shutdown. Thread-safe.
class Streams {
 public:
  using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

  // `methods` has every operation of StreamRequest, by its field's number. `metrics` counts what
  // belongs to none of them: streams that are refused, and messages with no operation.
  Streams(const Credentials& credentials, const ServiceContext& service, MethodMetrics& metrics,
          std::map<int, Method> methods);

  // The result deletes itself.
  Reactor* Open(grpc::CallbackServerContext& context);

  // Each stream, now or later, answers what it has accepted and then ends with UNAVAILABLE.
  void Drain();

 private:
  class Stream;

  void Forget(Stream* stream);
  void ReviewTokens();

  const Credentials& credentials_;
  const ServiceContext& service_;
  MethodMetrics& metrics_;
  const std::map<int, Method> methods_;

  std::mutex mutex_;  // Taken before that of any stream.
  std::set<Stream*> open_;
  bool draining_ = false;

  std::optional<Poller> token_reviews_;  // Last, so that it ends first.
};

}  // namespace warpstring
