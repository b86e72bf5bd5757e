#include "server/rpc/call.h"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/codecs/steps.h"
#include "server/rpc/message_checks.h"
#include "server/rpc/server_info.h"
#include "server/scheduler/client_quota.h"

namespace warpstring {
namespace {

// A client whose deadline passes just cancels. That can arrive before our copy of the deadline is
// due, which started late by the trip here, and which gRPC rounded up by as much as 4%.
bool LooksExpired(absl::Duration elapsed, absl::Duration timeout) {
  return elapsed >= timeout * 0.96 - absl::Milliseconds(20);
}

}  // namespace

absl::Status ReceiveFull() {
  return MakeError(absl::StatusCode::kUnavailable,
                   "the server is short of memory for messages that are arriving, and this "
                   "connection holds much of it (--max-receive-bytes); send less at a time",
                   {.reason = "RECEIVE_FULL"});
}

absl::Status Draining() {
  return MakeError(absl::StatusCode::kUnavailable, "the server is shutting down; retry elsewhere",
                   {.reason = "DRAINING"});
}

Call::Call(const ServiceContext& service, MethodMetrics& metrics, Transport& transport,
           absl::Duration timeout, Account* client)
    : service_(service),
      metrics_(metrics),
      transport_(transport),
      client_(client),
      start_(service.scheduler.clock().Now()),
      timeout_(timeout) {}

Call::~Call() {
  quota_.reset();  // Before a drain can end, and the scheduler with it.
  if (entered_) service_.gate.Leave();
}

void Call::Run(std::unique_ptr<Codec> codec) {
  codec_ = std::move(codec);
  absl::Status status = Prepare();
  if (status.ok()) status = FindKnownSets();
  if (status.ok()) {
    CompileNextSet();
  } else {
    Finish(std::move(status));
  }
}

// Its request is empty, so it takes no room in the queue, and an overloaded server can still be
// asked about itself.
void Call::RunServerInfo() {
  v1::GetServerInfoRequest request;
  absl::Status status = Enter();
  if (status.ok() && transport_.request_bytes() > 0) status = Admit(*request.GetDescriptor());
  if (status.ok()) status = Read(request);
  if (status.ok()) transport_.SetResponse(DescribeServer(service_));
  Finish(std::move(status));
}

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

absl::Status Call::Admit(const google::protobuf::Descriptor& type) {
  const ParsedSize size = transport_.Measure(type);
  if (absl::Status status = room_.Grow(size.bytes()); !status.ok())
    return ExplainNoRoom(status, size);
  if (size.bytes() > size.wire_bytes) transport_.Grow(size.bytes() - size.wire_bytes);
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
  WS_RETURN_IF_ERROR(Admit(*codec_->request().GetDescriptor()));
  WS_RETURN_IF_ERROR(Read(codec_->request()));
  const int64_t admitted = room_.bytes();
  absl::StatusOr<Plan> plan = codec_->Decode(
      {service_.regions, room_, rows_.data, service_.row_buffers.pinned(), &service_.limits});
  if (!plan.ok()) return plan.status();
  plan_ = *std::move(plan);
  if (room_.bytes() > admitted) transport_.Grow(room_.bytes() - admitted);
  return absl::OkStatus();
}

// These come first, so that a call that must be sent again has not waited for a compile.
absl::Status Call::FindKnownSets() {
  sets_.resize(plan_.patterns.size());
  for (size_t use = 0; use < sets_.size(); ++use) {
    const PatternSource& source = plan_.patterns[use].source;
    if (const auto* by_id = std::get_if<PatternSetId>(&source)) {
      WS_RETURN_IF_ERROR(TakeSet(use, service_.patterns.Find(by_id->id)));
    } else if (const auto* by_name = std::get_if<PatternSetName>(&source)) {
      WS_RETURN_IF_ERROR(TakeSet(use, service_.patterns.FindNamed(by_name->name)));
    }
  }
  return absl::OkStatus();
}

// One at a time, so that a call with many sets takes turns with other calls.
void Call::CompileNextSet() {
  const size_t use = std::ranges::find(sets_, PatternSetPtr()) - sets_.begin();
  awaits_patterns_ = use < sets_.size();
  if (use == sets_.size()) {
    Submit();
    return;
  }
  service_.patterns.Get(
      std::get<PatternSpec>(std::move(plan_.patterns[use].source)), cancel_.get_token(),
      [this, use](absl::StatusOr<PatternSetPtr> set) {
        if (absl::Status status = TakeSet(use, std::move(set)); status.ok()) {
          CompileNextSet();
        } else {
          Finish(std::move(status));
        }
      },
      client_);
}

absl::Status Call::TakeSet(size_t use, absl::StatusOr<PatternSetPtr> set) {
  if (!set.ok()) return AboutPatterns(plan_.patterns[use].step, set.status());
  sets_[use] = *std::move(set);
  return plan_.patterns[use].complete(*sets_[use], plan_);
}

void Call::Submit() {
  Job job = {.operation = MakePipeline(plan_.steps, plan_.last),
             .input = plan_.input,
             .method = metrics_.name(),
             .deadline = start_ + timeout_,
             .cancel = cancel_.get_token(),
             .max_result_bytes = allowance_,
             .output = plan_.output,
             .input_pinned = plan_.input_pinned,
             .output_pinned = plan_.output_pinned};
  if (plan_.prelude != nullptr && !plan_.prelude->done()) {
    SubmitPrelude(std::move(job));
    return;
  }
  if (plan_.prelude != nullptr) plan_.prelude->Direct(job);
  // A call that may be parked holds its request beyond the answer.
  if (!allowance_) job.memory = room_.TakeMemory();
  service_.scheduler.Submit(
      std::move(job), [this](Answer answer) { OnAnswer(std::move(answer)); }, client_);
}

// Its result is not the client's, and its rows do not count in the method's metrics.
void Call::SubmitPrelude(Job job) {
  job.method = {};
  job.max_result_bytes.reset();
  job.output.reset();
  job.output_pinned = false;
  plan_.prelude->Direct(job);
  service_.scheduler.Submit(
      std::move(job),
      [this](Answer answer) {
        if (absl::Status status = plan_.prelude->Take(std::move(answer)); status.ok()) {
          Submit();
        } else {
          Finish(std::move(status));
        }
      },
      client_);
}

void Call::OnAnswer(Answer answer) {
  queue_time_ = answer.execution.queue_time;
  absl::Status status = answer.status;
  if (status.ok()) status = codec_->Encode(answer, sets_);
  if (status.ok()) {
    transport_.SetResponse(codec_->response());
    // The pieces' arrays are not all of a reply: it may have sums and labels too.
    if (client_ != nullptr) {
      status =
          static_cast<ClientQuota&>(*answer.quota).CountWhole(codec_->response().GetCachedSize());
    }
  }
  if (status.ok()) quota_ = std::move(answer.quota);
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
  awaits_patterns_ = false;
  plan_ = {};
  rows_ = {};
  codec_.reset();
  sets_.clear();
  room_.Release();

  const absl::Time now = service_.scheduler.clock().Now();
  if (cancel_.stop_requested()) status = absl::CancelledError("the call was cancelled");
  if (absl::IsCancelled(status) && LooksExpired(now - start_, timeout_)) {
    status = absl::DeadlineExceededError("the deadline passed");
  }
  metrics_.CountCall(status.code(), now - arrival_, queue_time_);
  transport_.End(status);
}

}  // namespace warpstring
