#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/message.h"
#include "server/metrics/metrics.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/codecs/request_room.h"
#include "server/rpc/detached_rows.h"
#include "server/rpc/parsed_size.h"
#include "server/rpc/service_context.h"

namespace warpstring {

// What a request gets once the server has begun to stop.
absl::Status Draining();

// For a call that is ended to free what its connection holds.
absl::Status ReceiveFull();

// How one request arrives and its answer leaves.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int64_t request_bytes() const = 0;

  // Before ParseRequest.
  virtual ParsedSize Measure(const google::protobuf::Descriptor& /*type*/) {
    return {.wire_bytes = request_bytes()};
  }

  // Called at most once.
  virtual absl::StatusOr<DetachedRows> ParseRequest(RowBuffers& buffers,
                                                    google::protobuf::Message& request) = 0;

  // Copies the response, to be sent if the call then ends well.
  virtual void SetResponse(const google::protobuf::Message& response) = 0;

  // Decoding took this much memory beyond the request, as for a copy out of shared memory.
  virtual void Grow(int64_t /*bytes*/) {}

  // The result needs more than the call's allowance. The call holds none of it, and does nothing
  // more until Resume, even if it is cancelled.
  virtual void Park() {}

  // Called exactly once, on any thread. From then on the transport may destroy the call, as soon as
  // no Run, Resume or Cancel is in progress.
  virtual void End(const absl::Status& status) = 0;
};

// The life of one request, whatever its operation: check the size, admit, parse, decode, get the
// patterns, submit, encode. It never blocks. Each stage hands over to exactly one other, on
// whichever thread it ends, so only cancellation is concurrent, and the call is finished and
// counted exactly once.
//
// Keep the call until its reply has left: it holds the reply's quota, and holds up a drain.
class Call {
 public:
  Call(const ServiceContext& service, MethodMetrics& metrics, Transport& transport,
       absl::Duration timeout, Account* client = nullptr);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Before Run: the most that the result may take without the transport's leave.
  void set_allowance(int64_t bytes) { allowance_ = bytes; }

  // Before Run, if the request took time to arrive: that is no part of the duration in the metrics.
  void MarkArrival() { arrival_ = service_.scheduler.clock().Now(); }

  // Call one of these, once.
  void Run(std::unique_ptr<Codec> codec);
  void RunServerInfo();
  void Refuse(const absl::Status& cause) { Finish(cause); }

  // Runs a parked call again, with no allowance to keep to.
  void Resume();

  // The client has gone or the deadline has passed. Thread-safe.
  void Cancel() { cancel_.request_stop(); }

  // Cancels likewise, and may outlive the call.
  std::stop_source canceller() const { return cancel_; }

  // Whether it waits for a compile, where only cancelling ends it early. Thread-safe.
  bool awaits_patterns() const { return awaits_patterns_; }

 private:
  absl::Status Enter();
  absl::Status Admit(const google::protobuf::Descriptor& type);
  absl::Status Read(google::protobuf::Message& request);
  absl::Status Prepare();
  absl::Status FindKnownSets();
  void CompileNextSet();
  absl::Status TakeSet(size_t use, absl::StatusOr<PatternSetPtr> set);
  void Submit();
  void SubmitPrelude(Job job);
  void OnAnswer(Answer answer);
  void Finish(absl::Status status);

  const ServiceContext& service_;
  MethodMetrics& metrics_;
  Transport& transport_;
  Account* const client_;
  const absl::Time start_;
  absl::Time arrival_ = start_;
  const absl::Duration timeout_;
  std::stop_source cancel_;
  std::atomic<bool> awaits_patterns_ = false;

  std::optional<int64_t> allowance_;
  bool entered_ = false;
  RequestRoom room_{service_.scheduler, client_};
  std::unique_ptr<Codec> codec_;
  DetachedRows rows_;
  Plan plan_;
  std::vector<PatternSetPtr> sets_;  // For each of the plan's patterns; null until it is ready.
  std::optional<absl::Duration> queue_time_;
  std::shared_ptr<ReplyQuota> quota_;
};

}  // namespace warpstring
