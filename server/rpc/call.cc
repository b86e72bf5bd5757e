#include "server/rpc/call.h"

#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/message_checks.h"
#include "server/rpc/server_info.h"

namespace warpstring {
namespace {

// A client whose deadline passes just cancels. That can arrive before our copy of the deadline is
// due, which started late by the trip here, and which gRPC rounded up by as much as 4%.
bool LooksExpired(absl::Duration elapsed, absl::Duration timeout) {
  return elapsed >= timeout * 0.96 - absl::Milliseconds(20);
}

}  // namespace

absl::Status Draining() {
  return MakeError(absl::StatusCode::kUnavailable, "the server is shutting down; retry elsewhere",
                   {.reason = "DRAINING"});
}

Call::Call(const ServiceContext& service, MethodMetrics& metrics, Transport& transport,
           absl::Duration timeout)
    : service_(service),
      metrics_(metrics),
      transport_(transport),
      start_(service.scheduler.clock().Now()),
      timeout_(timeout) {}

Call::~Call() {
  quota_.reset();  // Before a drain can end, and the scheduler with it.
  if (entered_) service_.gate.Leave();
}

void Call::Run(std::unique_ptr<Codec> codec) {
  codec_ = std::move(codec);
  if (absl::Status status = Prepare(); !status.ok()) {
    Finish(std::move(status));
  } else if (!plan_.patterns) {
    Submit();
  } else if (auto* spec = std::get_if<PatternSpec>(&plan_.patterns->source)) {
    awaits_patterns_ = true;
    service_.patterns.Get(
        std::move(*spec), cancel_.get_token(),
        [this](absl::StatusOr<PatternSetPtr> set) { OnPatterns(std::move(set)); });
  } else if (const auto* by_id = std::get_if<PatternSetId>(&plan_.patterns->source)) {
    OnPatterns(service_.patterns.Find(by_id->id));
  } else {
    OnPatterns(service_.patterns.FindNamed(std::get<PatternSetName>(plan_.patterns->source).name));
  }
}

// It takes no room in the queue, so that an overloaded server can still be asked about itself.
void Call::RunServerInfo() {
  v1::GetServerInfoRequest request;
  absl::Status status = Enter();
  if (status.ok()) status = Read(request);
  if (status.ok()) transport_.SetResponse(DescribeServer(service_));
  Finish(std::move(status));
}

// It takes no new room in the queue: it was accepted, and its transport bounds such calls.
void Call::Resume() {
  allowance_.reset();
  Submit();
}

absl::Status Call::Enter() {
  entered_ = service_.gate.TryEnter();
  if (!entered_) return Draining();
  if (const int64_t bytes = transport_.request_bytes(); bytes > service_.max_request_bytes) {
    return LimitExceeded(absl::StrCat("the request has ", bytes, " bytes, over the limit of ",
                                      service_.max_request_bytes,
                                      " (--max-request-bytes); send fewer rows at a time"),
                         {.reason = "REQUEST_TOO_LARGE", .needed = bytes});
  }
  return absl::OkStatus();
}

absl::Status Call::Read(google::protobuf::Message& request) {
  absl::StatusOr<DetachedRows> rows = transport_.ParseRequest(service_.row_buffers, request);
  WS_RETURN_IF_ERROR(rows.status());
  rows_ = *std::move(rows);
  return CheckAllKnown(request);
}

absl::Status Call::Prepare() {
  WS_RETURN_IF_ERROR(Enter());
  absl::StatusOr<Reservation> memory = service_.scheduler.Admit(transport_.request_bytes());
  if (!memory.ok()) return memory.status();
  memory_ = *std::move(memory);
  WS_RETURN_IF_ERROR(Read(codec_->request()));
  absl::StatusOr<Plan> plan = codec_->Decode(
      {service_.regions, service_.scheduler, memory_, rows_.data, service_.row_buffers.pinned()});
  if (!plan.ok()) return plan.status();
  plan_ = *std::move(plan);
  if (plan_.own_data != nullptr) transport_.Grow(std::ssize(*plan_.own_data));
  return absl::OkStatus();
}

void Call::OnPatterns(absl::StatusOr<PatternSetPtr> set) {
  awaits_patterns_ = false;
  if (!set.ok()) {
    Finish(set.status());
    return;
  }
  patterns_ = *std::move(set);
  plan_.last = plan_.patterns->make_last(*patterns_);
  Submit();
}

void Call::Submit() {
  service_.scheduler.Submit({.operation = MakePipeline(plan_.steps, plan_.last),
                             .input = plan_.input,
                             .method = metrics_.name(),
                             .deadline = start_ + timeout_,
                             .cancel = cancel_.get_token(),
                             .memory = std::move(memory_),
                             .max_result_bytes = allowance_,
                             .output = plan_.output,
                             .input_pinned = plan_.input_pinned,
                             .output_pinned = plan_.output_pinned},
                            [this](Answer answer) { OnAnswer(std::move(answer)); });
}

void Call::OnAnswer(Answer answer) {
  queue_time_ = answer.execution.queue_time;
  absl::Status status = answer.status;
  if (status.ok()) status = codec_->Encode(answer, patterns_.get());
  if (status.ok()) {
    transport_.SetResponse(codec_->response());
    quota_ = std::move(answer.quota);
  }
  answer = {};
  if (allowance_ && absl::IsResourceExhausted(status) &&
      (ContextOf(status).reason == "RESPONSE_TOO_LARGE" ||
       ContextOf(status).reason == "OUTPUT_TOO_SMALL")) {
    codec_->ForgetResponse();
    transport_.Park();
    return;
  }
  Finish(std::move(status));
}

void Call::Finish(absl::Status status) {
  // A slow reader must hold its reply and nothing else.
  plan_ = {};
  rows_ = {};
  codec_.reset();
  patterns_.reset();
  memory_.Release();

  const absl::Duration elapsed = service_.scheduler.clock().Now() - start_;
  if (cancel_.stop_requested()) status = absl::CancelledError("the call was cancelled");
  if (absl::IsCancelled(status) && LooksExpired(elapsed, timeout_)) {
    status = absl::DeadlineExceededError("the deadline passed");
  }
  metrics_.CountCall(status.code(), elapsed, queue_time_);
  transport_.End(status);
}

}  // namespace warpstring
