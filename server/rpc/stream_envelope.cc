#include "server/rpc/stream_envelope.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "kernels/core/error.h"
#include "server/rpc/message_checks.h"
#include "warpstring/v1/stream.pb.h"

namespace warpstring {
namespace {

using CodedInput = google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;

const google::protobuf::Descriptor& Type() {
  static const google::protobuf::Descriptor& type = *v1::StreamRequest::descriptor();
  return type;
}

absl::Status Malformed() { return ExplainUnparsable({}, Type()); }

absl::Status ReadTimeout(CodedInput& input, Envelope& envelope) {
  uint64_t bits = 0;
  if (!input.ReadVarint64(&bits)) return Malformed();
  const auto micros = static_cast<int64_t>(bits);
  if (micros < 0) {
    return InvalidArgument(absl::StrCat("timeout_micros is ", micros, "; it cannot be negative"),
                           {.reason = "NEGATIVE_SIZE", .field = "timeout_micros"});
  }
  envelope.timeout = micros == 0 ? absl::InfiniteDuration() : absl::Microseconds(micros);
  return absl::OkStatus();
}

absl::Status ReadOperation(int number, CodedInput& input, Envelope& envelope) {
  // Protobuf would drop the first of two, which is half obeying.
  if (envelope.operation != 0) {
    return InvalidArgument("a message has more than one operation; send each by itself",
                           {.reason = "CONFLICTING_FIELDS", .field = "operation"});
  }
  envelope.operation = number;
  if (!input.ReadVarintSizeAsInt(&envelope.size)) return Malformed();
  envelope.offset = input.CurrentPosition();
  return input.Skip(envelope.size) ? absl::OkStatus() : Malformed();
}

absl::Status ReadField(uint32_t tag, CodedInput& input, Envelope& envelope) {
  const int number = Wire::GetTagFieldNumber(tag);
  const Wire::WireType form = Wire::GetTagWireType(tag);
  if (number == v1::StreamRequest::kTimeoutMicrosFieldNumber && form == Wire::WIRETYPE_VARINT) {
    return ReadTimeout(input, envelope);
  }
  const google::protobuf::FieldDescriptor* field = Type().FindFieldByNumber(number);
  if (field != nullptr && field->containing_oneof() != nullptr &&
      form == Wire::WIRETYPE_LENGTH_DELIMITED) {
    return ReadOperation(number, input, envelope);
  }
  return Wire::SkipField(&input, tag) ? UnknownField(number, Type()) : Malformed();
}

absl::Status ReadFields(grpc::ByteBuffer& bytes, Envelope& envelope) {
  grpc::ProtoBufferReader reader(&bytes);
  if (!reader.status().ok()) return Malformed();
  CodedInput input(&reader);
  while (const uint32_t tag = input.ReadTag()) WS_RETURN_IF_ERROR(ReadField(tag, input, envelope));
  if (!input.ConsumedEntireMessage()) return Malformed();
  if (envelope.operation != 0) return absl::OkStatus();
  return InvalidArgument("the message has no operation; set one, such as search",
                         {.reason = "MISSING_FIELD", .field = "operation"});
}

}  // namespace

Envelope ReadEnvelope(grpc::ByteBuffer& bytes) {
  Envelope envelope;
  envelope.status = ReadFields(bytes, envelope);
  return envelope;
}

}  // namespace warpstring
