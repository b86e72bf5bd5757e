#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/message.h"
#include "server/rpc/detached_rows.h"

// Between gRPC's types and ours. Handlers take raw bytes, so that a request is admitted before it
// is parsed and a bad one gets a proper error.

namespace warpstring {

// Infinite for a call with no deadline.
absl::Duration TimeLeft(const grpc::CallbackServerContext& context);

// Parses `size` of the bytes, from `offset` on, and frees them all.
absl::StatusOr<DetachedRows> ParseAndFree(grpc::ByteBuffer& bytes, int offset, int size,
                                          RowBuffers& buffers, google::protobuf::Message& request);

grpc::ByteBuffer Serialize(const google::protobuf::Message& message);

// The bytes of an outer message that holds only `message`, in the field of that number.
grpc::ByteBuffer SerializeAsField(int number, const google::protobuf::Message& message);

// An error gets its ErrorDetail.
grpc::Status ToGrpcStatus(const absl::Status& status);

}  // namespace warpstring
