#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace warpstring {

// The top level of a StreamRequest. The operation's request stays unparsed, as for a unary call.
struct Envelope {
  absl::Status status;
  int operation = 0;  // Its field's number. It may be known after an error too.
  int offset = 0;     // Where the operation's request lies among the bytes.
  int size = 0;
  absl::Duration timeout = absl::InfiniteDuration();
};

Envelope ReadEnvelope(grpc::ByteBuffer& bytes);

}  // namespace warpstring
