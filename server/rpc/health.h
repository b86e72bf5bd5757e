#pragma once

#include <grpcpp/server_context.h>

#include <mutex>
#include <set>

#include "server/rpc/open_streams.h"
#include "server/rpc/reception.h"

namespace warpstring {

// grpc.health.v1, for everyone. gRPC's own service would let a stranger hold any number of calls
// open; these count against their connection's memory. It must outlive the server. Thread-safe.
class Health {
 public:
  explicit Health(const Reception& reception) : reception_(reception) {}

  StreamReactor* Check(grpc::CallbackServerContext& context);
  StreamReactor* Watch(grpc::CallbackServerContext& context);

  // The answer is NOT_SERVING from now on, and watchers are told.
  void Fail();

 private:
  class Question;

  const Reception& reception_;
  std::mutex mutex_;  // Guards the questions' state too.
  bool serving_ = true;
  std::set<Question*> watchers_;
};

}  // namespace warpstring
