#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <cstdint>

#include "server/rpc/call.h"
#include "server/rpc/wire.h"

namespace warpstring {

// Carries a Call over a unary RPC, and deletes itself when gRPC is done with it.
class UnaryReactor final : public grpc::ServerUnaryReactor, private Transport {
 public:
  UnaryReactor(const ServiceContext& service, MethodMetrics& metrics,
               const grpc::CallbackServerContext& context, const grpc::ByteBuffer& request,
               grpc::ByteBuffer& response)
      : request_(const_cast<grpc::ByteBuffer&>(request)),  // Only to free it once it is read.
        response_(response),
        call_(service, metrics, *this, TimeLeft(context)) {}

  Call& call() { return call_; }

  void OnCancel() override { call_.Cancel(); }
  void OnDone() override { delete this; }

 private:
  int64_t request_bytes() const override { return static_cast<int64_t>(request_.Length()); }

  absl::StatusOr<DetachedRows> ParseRequest(RowBuffers& buffers,
                                            google::protobuf::Message& request) override {
    // gRPC starts the handler of a call that ended in mid-upload, and says only later that it has.
    if (!request_.Valid()) return absl::CancelledError("the call ended before its request arrived");
    return ParseAndFree(request_, 0, static_cast<int>(request_.Length()), buffers, request);
  }

  void SetResponse(const google::protobuf::Message& response) override {
    Serialize(response).Swap(&response_);
  }

  void End(const absl::Status& status) override { Finish(ToGrpcStatus(status)); }

  grpc::ByteBuffer& request_;
  grpc::ByteBuffer& response_;
  Call call_;
};

}  // namespace warpstring
