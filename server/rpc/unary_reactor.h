#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/proto_buffer_reader.h>
#include <grpcpp/support/server_callback.h>

#include <chrono>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "server/rpc/call.h"
#include "server/rpc/error_details.h"
#include "server/rpc/message_checks.h"

namespace warpstring {

// Carries a Call over a unary RPC, and deletes itself when gRPC is done with it. It handles raw
// bytes, so that a request is admitted before it is parsed and a bad one gets a proper error.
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
  static absl::Duration TimeLeft(const grpc::CallbackServerContext& context) {
    const std::chrono::system_clock::time_point deadline = context.deadline();
    if (deadline == std::chrono::system_clock::time_point::max()) return absl::InfiniteDuration();
    return absl::FromChrono(deadline - std::chrono::system_clock::now());
  }

  int64_t request_bytes() const override { return static_cast<int64_t>(request_.Length()); }

  absl::Status ParseRequest(google::protobuf::Message& request) override {
    // gRPC starts the handler of a call that ended in mid-upload, and says only later that it has.
    if (!request_.Valid()) return absl::CancelledError("the call ended before its request arrived");
    grpc::ByteBuffer bytes;
    bytes.Swap(&request_);
    if (grpc::ProtoBufferReader reader(&bytes);
        reader.status().ok() && request.ParseFromZeroCopyStream(&reader)) {
      return absl::OkStatus();
    }
    grpc::Slice flat;
    std::string_view view;
    if (bytes.DumpToSingleSlice(&flat).ok()) {
      view = {reinterpret_cast<const char*>(flat.begin()), flat.size()};
    }
    return ExplainUnparsable(view, *request.GetDescriptor());
  }

  void SetResponse(const google::protobuf::Message& response) override {
    const grpc::Slice slice(response.ByteSizeLong());
    std::ignore = response.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
    grpc::ByteBuffer(&slice, 1).Swap(&response_);
  }

  void End(const absl::Status& status) override {
    if (status.ok()) {
      Finish(grpc::Status::OK);
      return;
    }
    const v1::StatusDetails details = ToStatusDetails(status);
    Finish(grpc::Status(static_cast<grpc::StatusCode>(details.code()), details.message(),
                        details.SerializeAsString()));
  }

  grpc::ByteBuffer& request_;
  grpc::ByteBuffer& response_;
  Call call_;
};

}  // namespace warpstring
