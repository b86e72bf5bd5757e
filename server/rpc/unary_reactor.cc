#include "server/rpc/unary_reactor.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/call.h"
#include "server/rpc/inflate.h"
#include "server/rpc/wire.h"

namespace warpstring {
namespace {

// Carries a Call over a unary RPC. Exactly one of OnCancel, OnRequest, OnOverdue, OnNoRoom and
// OnShed takes the upload back, and only that one starts the call.
class UnaryCall final : public UnaryReactor, private Transport, private Uploads::Upload {
 public:
  UnaryCall(Reception& reception, const grpc::CallbackServerContext& context, const Method& method,
            Callers::Pass pass, absl::Duration timeout, grpc::ByteBuffer& response)
      : Upload(pass.sender(), pass.connection()),
        reception_(reception),
        context_(context),
        callers_(reception.callers()),
        method_(method),
        pass_(std::move(pass)),
        response_(response),
        call_(reception.service(), method.metrics, *this, timeout, &pass_.account()) {}

  void Start() { callers_.uploads().Add(*this); }

  void OnReadDone(bool ok) override {
    if (!ok) {
      OnRequest(absl::CancelledError("the call ended before its request arrived"));
    } else if (!IsCompressed(request_)) {
      OnRequest(absl::OkStatus());
    } else if (callers_.uploads().Keep(*this)) {
      reception_.Decompress(pass_, context_, request_,
                            [this](const absl::Status& status) { OnRequest(status); });
    }
  }

  void OnCancel() override {
    call_.Cancel();
    if (callers_.uploads().Withdraw(*this)) call_.Refuse(absl::CancelledError());
  }

  void OnDone() override { delete this; }

 private:
  void OnTurn() override { StartRead(&request_); }

  void OnRequest(const absl::Status& status) {
    const auto bytes = status.ok() ? std::optional(request_bytes()) : std::nullopt;
    if (!callers_.uploads().Arrive(*this, bytes)) return;
    if (!status.ok()) {
      call_.Refuse(status);
      return;
    }
    call_.MarkArrival();
    if (method_.make_codec == nullptr) {
      call_.RunServerInfo();
    } else {
      call_.Run(method_.make_codec());
    }
  }

  // Finishing also ends the read.
  void OnOverdue() override {
    call_.Refuse(MakeError(absl::StatusCode::kDeadlineExceeded,
                           absl::StrCat("the request did not arrive within ",
                                        absl::ToInt64Seconds(callers_.options().upload_time),
                                        " seconds (--upload-seconds); send less at a time"),
                           {.reason = "UPLOAD_TOO_SLOW"}));
  }

  void OnNoRoom() override {
    call_.Refuse(MakeError(absl::StatusCode::kUnavailable,
                           "too many of this client's large requests wait to be received "
                           "(--max-receive-bytes); retry later",
                           {.reason = "UPLOADS_FULL"}));
  }

  void OnShed() override { call_.Refuse(ReceiveFull()); }

  int64_t request_bytes() const override { return static_cast<int64_t>(request_.Length()); }

  ParsedSize Measure(const google::protobuf::Descriptor& type) override {
    return MeasureMessage(request_, 0, static_cast<int>(request_.Length()), type);
  }

  absl::StatusOr<DetachedRows> ParseRequest(RowBuffers& buffers,
                                            google::protobuf::Message& request) override {
    return ParseAndFree(request_, 0, static_cast<int>(request_.Length()), buffers, request);
  }

  void SetResponse(const google::protobuf::Message& response) override {
    Serialize(response).Swap(&response_);
  }

  void End(const absl::Status& status) override {
    if (status.ok()) pass_.MarkServed();
    Finish(ToGrpcStatus(status));
  }

  Reception& reception_;
  const grpc::CallbackServerContext& context_;
  Callers& callers_;
  const Method& method_;
  Callers::Pass pass_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer& response_;
  Call call_;
};

}  // namespace

UnaryReactor* ServeUnary(Reception& reception, const Method& method,
                         grpc::CallbackServerContext& context, grpc::ByteBuffer& response) {
  const absl::Duration timeout = TimeLeft(context);
  absl::StatusOr<Callers::Pass> pass = reception.Admit(context, CallKind::kUnary, timeout);
  absl::Status status = pass.status();
  if (status.ok() && method.make_codec != nullptr) {
    status = reception.service().scheduler.CheckProspects(pass->account());
  }
  if (!status.ok())
    return new Refusal<UnaryReactor>(reception, context, CountRefusal(status, method.metrics));
  auto* call = new UnaryCall(reception, context, method, *std::move(pass), timeout, response);
  call->Start();
  return call;
}

}  // namespace warpstring
