#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstdint>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"

// Parsing makes an object of each row, pattern, step and unknown field, which may take thirty times
// its bytes on the wire. So a request's fields are counted, and given room, before it is parsed.

namespace warpstring {

struct ParsedSize {
  int64_t wire_bytes = 0;
  int64_t fields = 0;  // At any depth, with each element of a list.

  // About what the parsed message takes.
  int64_t bytes() const;
};

// Of the message in `size` of the bytes, from `offset` on. In a malformed one it counts at least
// what a parser would make before it fails.
ParsedSize MeasureMessage(grpc::ByteBuffer& bytes, int offset, int size,
                          const google::protobuf::Descriptor& type);

// Says why a request that has few bytes was too large for the queue. Other errors stay as they are.
absl::Status ExplainNoRoom(const absl::Status& refusal, const ParsedSize& size);

}  // namespace warpstring
