#include "server/rpc/parsed_size.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

using FieldReader = google::protobuf::io::CodedInputStream;
using FieldWire = google::protobuf::internal::WireFormatLite;

// A string or a small message on the heap, and its place in a list.
constexpr int64_t kBytesPerField = 64;
// So that a request of a few large rows fits in a queue of exactly its size.
constexpr int64_t kFreeFields = 64;

// Reads up to the limit. No request type contains itself, which bounds the recursion.
int64_t CountWireFields(FieldReader& in, const google::protobuf::Descriptor& type) {
  int64_t fields = 0;
  uint32_t last_tag = 0;
  const google::protobuf::Descriptor* inner = nullptr;  // Of the field with that tag.
  while (const uint32_t tag = in.ReadTag()) {
    ++fields;
    const FieldWire::WireType form = FieldWire::GetTagWireType(tag);
    // What a group holds is counted as if it stood outside.
    if (form == FieldWire::WIRETYPE_START_GROUP || form == FieldWire::WIRETYPE_END_GROUP) continue;
    if (form != FieldWire::WIRETYPE_LENGTH_DELIMITED) {
      if (!FieldWire::SkipField(&in, tag)) break;
      continue;
    }
    if (tag != last_tag) {
      const auto* field = type.FindFieldByNumber(FieldWire::GetTagFieldNumber(tag));
      inner = field != nullptr ? field->message_type() : nullptr;
      last_tag = tag;
    }
    int length = 0;
    if (!in.ReadVarintSizeAsInt(&length)) break;
    if (inner == nullptr) {
      if (!in.Skip(length)) break;
      continue;
    }
    const FieldReader::Limit outer = in.PushLimit(length);
    fields += CountWireFields(in, *inner);
    in.PopLimit(outer);
  }
  // Protobuf's parser takes some spellings that this reader does not, so the rest counts as dense.
  const int rest = in.BytesUntilLimit();
  std::ignore = in.Skip(rest);
  return fields + rest / 2;
}

}  // namespace

int64_t ParsedSize::bytes() const {
  return wire_bytes + std::max<int64_t>(fields - kFreeFields, 0) * kBytesPerField;
}

ParsedSize MeasureMessage(grpc::ByteBuffer& bytes, int offset, int size,
                          const google::protobuf::Descriptor& type) {
  if (size / 2 <= kFreeFields) return {.wire_bytes = size};
  grpc::ProtoBufferReader reader(&bytes);
  if (!reader.status().ok() || !reader.Skip(offset)) return {.wire_bytes = size};
  FieldReader in(&reader);
  std::ignore = in.PushLimit(size);
  return {.wire_bytes = size, .fields = CountWireFields(in, type)};
}

absl::Status ExplainNoRoom(const absl::Status& refusal, const ParsedSize& size) {
  if (!absl::IsResourceExhausted(refusal) || size.bytes() == size.wire_bytes) return refusal;
  return LimitExceeded(
      absl::StrCat("the request's ", size.fields, " rows and other fields take ", size.bytes(),
                   " bytes of memory, more than the queue holds (--max-queue-bytes); send fewer "
                   "at a time, or send the rows packed"),
      ContextOf(refusal));
}

}  // namespace warpstring
