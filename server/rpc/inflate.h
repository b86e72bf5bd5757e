#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "server/net/connection.h"

// gRPC is told to leave compressed messages as they are. It would let a few kilobytes grow a
// thousandfold under no limit, on the threads that carry everyone's calls.

namespace warpstring {

bool IsCompressed(const grpc::ByteBuffer& message);

// Replaces a message in gzip or deflate by its content, or empties it and fails. The content is
// charged to `connection`, if there is one, and must fit in its client's share.
absl::Status Inflate(grpc::ByteBuffer& message, int64_t max_bytes,
                     const std::shared_ptr<Connection>& connection);

}  // namespace warpstring
