#include "server/rpc/wire.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <chrono>
#include <string_view>
#include <tuple>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/wire_format_lite.h"
#include "server/rpc/error_details.h"
#include "server/rpc/message_checks.h"

namespace warpstring {
namespace {

using google::protobuf::Message;
using Output = google::protobuf::io::CodedOutputStream;
using Wire = google::protobuf::internal::WireFormatLite;

uint8_t* Writable(const grpc::Slice& fresh) { return const_cast<uint8_t*>(fresh.begin()); }

}  // namespace

absl::Duration TimeLeft(const grpc::CallbackServerContext& context) {
  const std::chrono::system_clock::time_point deadline = context.deadline();
  if (deadline == std::chrono::system_clock::time_point::max()) return absl::InfiniteDuration();
  return absl::FromChrono(deadline - std::chrono::system_clock::now());
}

absl::StatusOr<DetachedRows> ParseAndFree(grpc::ByteBuffer& bytes, int offset, int size,
                                          RowBuffers& buffers, Message& request) {
  grpc::ByteBuffer taken;
  taken.Swap(&bytes);
  if (size == 0) return DetachedRows();
  if (size > RowBuffers::kMinBytes) {
    if (grpc::ProtoBufferReader reader(&taken); reader.status().ok() && reader.Skip(offset)) {
      DetachedRows rows = ParseWithoutRows(reader, size, buffers, request);
      if (rows.buffer != nullptr) return rows;
    }
  }
  if (grpc::ProtoBufferReader reader(&taken); reader.status().ok() && reader.Skip(offset)) {
    // Protobuf's own bounded parse, when it stops early, hands back more than the last slice, at
    // which gRPC aborts.
    google::protobuf::io::LimitingInputStream bounded(&reader, size);
    if (request.ParseFromZeroCopyStream(&bounded)) return DetachedRows();
  }
  grpc::Slice flat;
  std::string_view view;
  if (taken.DumpToSingleSlice(&flat).ok()) {
    view = {reinterpret_cast<const char*>(flat.begin()) + offset, static_cast<size_t>(size)};
  }
  return ExplainUnparsable(view, *request.GetDescriptor());
}

grpc::ByteBuffer Serialize(const Message& message) {
  const grpc::Slice slice(message.ByteSizeLong());
  std::ignore = message.SerializeWithCachedSizesToArray(Writable(slice));
  return {&slice, 1};
}

grpc::ByteBuffer SerializeAsField(int number, const Message& message) {
  const uint32_t tag = Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED);
  const size_t size = message.ByteSizeLong();
  const grpc::Slice slice(Output::VarintSize32(tag) + Output::VarintSize64(size) + size);
  uint8_t* at = Output::WriteTagToArray(tag, Writable(slice));
  at = Output::WriteVarint64ToArray(size, at);
  std::ignore = message.SerializeWithCachedSizesToArray(at);
  return {&slice, 1};
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const v1::StatusDetails details = ToStatusDetails(status);
  return {static_cast<grpc::StatusCode>(details.code()), details.message(),
          details.SerializeAsString()};
}

}  // namespace warpstring
