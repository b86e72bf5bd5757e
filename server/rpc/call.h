#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/message.h"
#include "server/metrics/metrics.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/service_context.h"

namespace warpstring {

// How one request arrives and its answer leaves.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int64_t request_bytes() const = 0;

  // Called at most once.
  virtual absl::Status ParseRequest(google::protobuf::Message& request) = 0;

  // Copies the response, to be sent if the call then ends well.
  virtual void SetResponse(const google::protobuf::Message& response) = 0;

  // Called exactly once, on any thread. From then on the transport may destroy the call, as soon as
  // no Run or Cancel is in progress.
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
       absl::Duration timeout);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Call one of these, once.
  void Run(std::unique_ptr<Codec> codec);
  void RunServerInfo();

  // The client has gone or the deadline has passed. Thread-safe.
  void Cancel() { cancel_.request_stop(); }

 private:
  absl::Status Enter();
  absl::Status Read(google::protobuf::Message& request);
  absl::Status Prepare();
  void OnPatterns(absl::StatusOr<PatternSetPtr> set);
  void Submit();
  void OnAnswer(Answer answer);
  void Finish(absl::Status status);

  const ServiceContext& service_;
  MethodMetrics& metrics_;
  Transport& transport_;
  const absl::Time start_;
  const absl::Duration timeout_;
  std::stop_source cancel_;

  bool entered_ = false;
  Reservation memory_;
  std::unique_ptr<Codec> codec_;
  Plan plan_;
  PatternSetPtr patterns_;
  std::optional<absl::Duration> queue_time_;
  std::shared_ptr<ReplyQuota> quota_;
};

}  // namespace warpstring
