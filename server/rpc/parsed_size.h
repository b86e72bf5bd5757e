#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstdint>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"

// Parsing makes an object of each row, pattern, step and unknown field, which may take thirty times
// its bytes on the wire, and decoding copies some fields again. So both are counted, and given
// room, before a request is parsed.

namespace warpstring {

struct ParsedSize {
  int64_t wire_bytes = 0;
  int64_t fields = 0;        // At any depth, with each element of a list.
  int64_t copied_bytes = 0;  // Those of the wire bytes that its job holds in a second form.

  // About what the parsed message and that copy take.
  int64_t bytes() const;
};

// Of the message in `size` of the bytes, from `offset` on. In a malformed one it counts at least
// what a parser would make before it fails.
ParsedSize MeasureMessage(grpc::ByteBuffer& bytes, int offset, int size,
                          const google::protobuf::Descriptor& type);

// Says why a request that has few bytes was too large for the queue. Other errors stay as they are.
absl::Status ExplainNoRoom(const absl::Status& refusal, const ParsedSize& size);

}  // namespace warpstring
