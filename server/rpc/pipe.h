#pragma once

#include <grpc/event_engine/event_engine.h>
#include <grpc/event_engine/slice_buffer.h>

#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

namespace warpstring {

using grpc_event_engine::experimental::EventEngine;
using grpc_event_engine::experimental::Slice;
using grpc_event_engine::experimental::SliceBuffer;

inline std::string_view View(const Slice& slice) {
  return {reinterpret_cast<const char*>(slice.data()), slice.size()};
}

// The bytes of one connection. Read and Write are those of gRPC's endpoints: one of each may be
// under way, and either returns true for success or else calls `done` later. Unlike an endpoint, it
// can be closed by any thread at any time, which makes both fail.
//
// Only gRPC's own call may start a Read: a socket needs state that gRPC sets up on that thread, and
// crashes without it when its quota is overfull. So a read that has nothing yet succeeds with no
// bytes, and gRPC starts the next.
class Pipe {
 public:
  using Done = absl::AnyInvocable<void(absl::Status)>;
  using ReadArgs = EventEngine::Endpoint::ReadArgs;
  using WriteArgs = EventEngine::Endpoint::WriteArgs;

  explicit Pipe(std::shared_ptr<EventEngine> engine) : engine_(std::move(engine)) {}
  virtual ~Pipe() = default;

  virtual bool Read(Done done, SliceBuffer* buffer, ReadArgs args) = 0;
  virtual bool Write(Done done, SliceBuffer* data, WriteArgs args) = 0;
  virtual void Close() = 0;

  const std::shared_ptr<EventEngine>& engine() const { return engine_; }

 protected:
  static absl::Status Closed() { return absl::UnavailableError("the connection is closed"); }

  // Returns false, for Read or Write to return.
  bool CallLater(Done done, absl::Status status) {
    engine_->Run([done = std::move(done), status = std::move(status)]() mutable { done(status); });
    return false;
  }

 private:
  const std::shared_ptr<EventEngine> engine_;
};

// A socket that gRPC's engine has accepted.
class SocketPipe final : public Pipe {
 public:
  SocketPipe(std::shared_ptr<EventEngine> engine, std::unique_ptr<EventEngine::Endpoint> endpoint)
      : Pipe(std::move(engine)), endpoint_(std::move(endpoint)) {}

  bool Read(Done done, SliceBuffer* buffer, ReadArgs args) override {
    const std::shared_ptr<EventEngine::Endpoint> open = endpoint();
    return open ? open->Read(std::move(done), buffer, args) : CallLater(std::move(done), Closed());
  }

  bool Write(Done done, SliceBuffer* data, WriteArgs args) override {
    const std::shared_ptr<EventEngine::Endpoint> open = endpoint();
    return open ? open->Write(std::move(done), data, std::move(args))
                : CallLater(std::move(done), Closed());
  }

  void Close() override {
    std::shared_ptr<EventEngine::Endpoint> closed;  // Destroyed without the lock.
    const std::scoped_lock lock(mutex_);
    closed.swap(endpoint_);
  }

 private:
  std::shared_ptr<EventEngine::Endpoint> endpoint() {
    const std::scoped_lock lock(mutex_);
    return endpoint_;
  }

  std::mutex mutex_;
  std::shared_ptr<EventEngine::Endpoint> endpoint_;
};

}  // namespace warpstring
