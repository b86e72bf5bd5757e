#include "server/rpc/parsed_size.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "kernels/core/error.h"
#include "warpstring/v1/arithmetic.pb.h"
#include "warpstring/v1/distance.pb.h"
#include "warpstring/v1/patterns.pb.h"
#include "warpstring/v1/steps.pb.h"

namespace warpstring {
namespace {

using FieldReader = google::protobuf::io::CodedInputStream;
using FieldWire = google::protobuf::internal::WireFormatLite;

// A string or a small message on the heap, and its place in a list.
constexpr int64_t kBytesPerField = 64;
// So that a request of a few large rows fits in a queue of exactly its size.
constexpr int64_t kFreeFields = 64;

bool IsCopied(const google::protobuf::Descriptor* type) {
  static const std::array types = {
      v1::Patterns::descriptor(), v1::Replacement::descriptor(), v1::MultiplyRequest::descriptor(),
      v1::EditDistanceRequest::descriptor(), v1::NearestRequest::descriptor()};
  return std::ranges::find(types, type) != types.end();
}

// Reads up to the limit. No request type contains itself, which bounds the recursion.
void CountWireFields(FieldReader& in, const google::protobuf::Descriptor& type, ParsedSize& size) {
  const int64_t all_copied = size.copied_bytes + in.BytesUntilLimit();
  uint32_t last_tag = 0;
  const google::protobuf::Descriptor* inner = nullptr;  // Of the field with that tag.
  while (const uint32_t tag = in.ReadTag()) {
    ++size.fields;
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
    CountWireFields(in, *inner, size);
    in.PopLimit(outer);
  }
  // Protobuf's parser takes some spellings that this reader does not, so the rest counts as dense.
  const int rest = in.BytesUntilLimit();
  std::ignore = in.Skip(rest);
  size.fields += rest / 2;
  if (IsCopied(&type)) size.copied_bytes = all_copied;
}

}  // namespace

int64_t ParsedSize::bytes() const {
  return wire_bytes + std::max<int64_t>((fields - kFreeFields) * kBytesPerField + copied_bytes, 0);
}

ParsedSize MeasureMessage(grpc::ByteBuffer& bytes, int offset, int size,
                          const google::protobuf::Descriptor& type) {
  if (size / 2 <= kFreeFields) return {.wire_bytes = size};
  grpc::ProtoBufferReader reader(&bytes);
  if (!reader.status().ok() || !reader.Skip(offset)) return {.wire_bytes = size};
  FieldReader in(&reader);
  std::ignore = in.PushLimit(size);
  ParsedSize parsed = {.wire_bytes = size};
  CountWireFields(in, type, parsed);
  return parsed;
}

absl::Status ExplainNoRoom(const absl::Status& refusal, const ParsedSize& size) {
  if (!absl::IsResourceExhausted(refusal) || size.bytes() == size.wire_bytes) return refusal;
  if (size.copied_bytes > size.fields * kBytesPerField) {
    return LimitExceeded(
        absl::StrCat("the request and the copy that its work needs take ", size.bytes(),
                     " bytes of memory, more than the queue holds (--max-queue-bytes); send less "
                     "at a time"),
        ContextOf(refusal));
  }
  return LimitExceeded(
      absl::StrCat("the request's ", size.fields, " rows and other fields take ", size.bytes(),
                   " bytes of memory, more than the queue holds (--max-queue-bytes); send fewer "
                   "at a time, or send the rows packed"),
      ContextOf(refusal));
}

}  // namespace warpstring
