#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/functional/function_ref.h"
#include "kernels/core/spin.h"
#include "server/metrics/metrics.h"
#include "server/rpc/reception.h"

namespace warpstring {

class OpenStreams;

using StreamReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// What every kind of stream has: its client, its credentials, and the ways in which it ends. Every
// event changes the state under the lock and then calls Advance, which starts whatever became
// possible. It deletes itself.
class OpenStream : public StreamReactor {
 public:
  struct Basis {
    OpenStreams& owner;
    grpc::CallbackServerContext& context;
    MethodMetrics& metrics;
    Callers::Pass pass;
    std::shared_ptr<const TokenSet> tokens;  // No newer than those that it was admitted by.
  };

  explicit OpenStream(Basis& basis);

  void OnReadDone(bool ok) final;
  void OnDone() final;

 protected:
  using Lock = std::unique_lock<BriefMutex>;

  // The end of a read, with its message in `incoming_` and not compressed.
  virtual void OnMessage(bool ok) = 0;

  // These need the lock.

  // Releases the lock. Afterwards the stream may be gone, unless gRPC or the owner is the caller.
  virtual void Advance(Lock& lock) = 0;
  // Twice a second, which reaches the streams that send nothing and those that read nothing.
  virtual void Inspect() {}

  // For the end of a read. Whether its message is to be answered; if not, the stream is ending.
  bool Accepts(bool read_ok);
  // Leaves the client a moment to read the replies that it is owed, and then cancels the call.
  void Dismiss();

  // Runs `start` without the lock, and keeps the stream from finishing meanwhile.
  void StartUnlocked(Lock& lock, absl::FunctionRef<void()> start);
  // Ends an Advance. Finishing also ends a read that is under way.
  void UnlockAndFinishIf(Lock& lock, bool nothing_owed);

  const ServiceContext& service_;
  grpc::CallbackServerContext& context_;
  MethodMetrics& metrics_;
  Account& account_;
  grpc::ByteBuffer incoming_;  // Belongs to the read that is under way.

  BriefMutex mutex_;                    // Guards what follows, and the state of subclasses.
  std::optional<grpc::Status> ending_;  // Once it is set, no message is accepted.

 private:
  friend class OpenStreams;

  void Start(bool draining);
  void Drain();
  void Decompress();
  void OnDecompressed(const absl::Status& status);
  bool IsDismissed();
  void Shed();
  void Review();
  // A stream outlives the tokens that were in force when it began.
  void CheckToken();

  OpenStreams& owner_;
  const Callers::Pass pass_;
  int64_t number_ = 0;  // Counts up. Under the owner's lock.
  std::shared_ptr<const TokenSet> tokens_;
  std::optional<std::chrono::steady_clock::time_point> cancel_at_;
  int starting_ = 0;  // Threads in StartUnlocked, and a message that is being decompressed.
  bool finished_ = false;
};

// The open streams of every kind. It must outlive the gRPC server's shutdown. Thread-safe.
class OpenStreams {
 public:
  explicit OpenStreams(Reception& reception) : reception_(reception) {}

  // Refuses the call, or serves it with what `make` gives. `metrics` counts the streams that are
  // refused or lose their token.
  StreamReactor* Open(grpc::CallbackServerContext& context, MethodMetrics& metrics,
                      absl::FunctionRef<OpenStream*(OpenStream::Basis&)> make);

  const Reception& reception() const { return reception_; }

  // Each stream, now or later, answers what it has accepted and then ends with UNAVAILABLE.
  void Drain();

  // Ends all of a connection's streams, or the newer half. False if it has none.
  bool Shed(uint64_t connection, bool all);

  // Call it twice a second.
  void Review();

 private:
  friend class OpenStream;

  void Forget(OpenStream* stream);

  Reception& reception_;
  std::mutex mutex_;                     // Taken before that of any stream.
  std::map<int64_t, OpenStream*> open_;  // By number.
  int64_t last_number_ = 0;
  bool draining_ = false;
};

}  // namespace warpstring
