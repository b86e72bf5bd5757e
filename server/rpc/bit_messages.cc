#include "server/rpc/bit_messages.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "google/protobuf/arena.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "kernels/bits/bit_edit.h"
#include "kernels/core/error.h"
#include "server/rpc/error_details.h"
#include "server/rpc/message_checks.h"
#include "server/rpc/parsed_size.h"
#include "server/rpc/wire.h"
#include "warpstring/v1/edit_bits.pb.h"

namespace warpstring {
namespace {

using BitWire = google::protobuf::internal::WireFormatLite;
using BitInput = google::protobuf::io::CodedInputStream;
using BitOutput = google::protobuf::io::CodedOutputStream;

// A larger request has its ops counted first, since a parsed op takes many times its bytes.
constexpr int64_t kSmallBitRequestBytes = 1 << 20;

// Reads the head of a field that holds a message or bytes, which must fit in what holds it.
bool ReadBitFieldSize(uint32_t tag, BitInput& input, int& size) {
  return BitWire::GetTagWireType(tag) == BitWire::WIRETYPE_LENGTH_DELIMITED &&
         input.ReadVarintSizeAsInt(&size) && size <= input.BytesUntilLimit();
}

bool ReadPlainBitOp(BitInput& input, std::string_view wire, BitScript& script) {
  using Kind = BitOp::Kind;
  static constexpr Kind kByNumber[] = {Kind::kMove,      Kind::kWrite,  Kind::kFill,
                                       Kind::kInsert,    Kind::kErase,  Kind::kRead,
                                       Kind::kCountOnes, Kind::kFindOne};
  const uint32_t kind_tag = input.ReadTag();
  const int number = BitWire::GetTagFieldNumber(kind_tag);
  int size = 0;
  if (number < 1 || number > std::ssize(kByNumber) || !ReadBitFieldSize(kind_tag, input, size) ||
      size != input.BytesUntilLimit()) {
    return false;
  }
  BitOp& op = script.ops.emplace_back(BitOp{kByNumber[number - 1]});
  // Every kind has its fields in this order, and a zero may be left out.
  const auto read = [&input](int field, int64_t& value) {
    return !input.ExpectTag(BitWire::MakeTag(field, BitWire::WIRETYPE_VARINT)) ||
           BitWire::ReadPrimitive<int64_t, BitWire::TYPE_INT64>(&input, &value);
  };
  if (!read(1, op.start) || !read(2, op.kind == Kind::kFindOne ? op.argument : op.count)) {
    return false;
  }
  constexpr uint32_t kDataTag = BitWire::MakeTag(3, BitWire::WIRETYPE_LENGTH_DELIMITED);
  if (op.kind == Kind::kMove || op.kind == Kind::kFill) {
    if (!read(3, op.argument)) return false;
  } else if ((op.kind == Kind::kWrite || op.kind == Kind::kInsert) && input.ExpectTag(kDataTag)) {
    if (!ReadBitFieldSize(kDataTag, input, size) || !input.Skip(size)) return false;
    script.data += wire.substr(input.CurrentPosition() - size, size);
    op.argument = size;
  }
  return input.BytesUntilLimit() == 0;
}

// The short way, for a request that has only ops, written as protobuf's libraries write them. Its
// parser would take longer over an op than a GPU does, but is left to judge everything else.
bool ReadPlainBitOps(const grpc::ByteBuffer& bytes, BitScript& script) {
  grpc::Slice flat;
  if (!bytes.DumpToSingleSlice(&flat).ok()) return false;
  const std::string_view wire(reinterpret_cast<const char*>(flat.begin()), flat.size());
  BitInput input(flat.begin(), static_cast<int>(flat.size()));
  script.ops.reserve(flat.size() / 12);  // About what an op takes.
  while (input.BytesUntilLimit() > 0) {
    const uint32_t tag = input.ReadTag();
    int size = 0;
    if (BitWire::GetTagFieldNumber(tag) != v1::EditBitsRequest::kOpsFieldNumber ||
        !ReadBitFieldSize(tag, input, size)) {
      return false;
    }
    const BitInput::Limit outer = input.PushLimit(size);
    if (!ReadPlainBitOp(input, wire, script)) return false;
    input.PopLimit(outer);
  }
  return true;
}

int64_t CountBitOps(grpc::ByteBuffer& bytes) {
  grpc::ProtoBufferReader reader(&bytes);
  BitInput input(&reader);
  int64_t ops = 0;
  while (const uint32_t tag = input.ReadTag()) {
    if (BitWire::GetTagFieldNumber(tag) == v1::EditBitsRequest::kOpsFieldNumber) ++ops;
    if (!BitWire::SkipField(&input, tag)) break;
  }
  return ops;
}

template <typename Op>
bool AddBitOp(BitOp::Kind kind, const Op& op, int64_t argument, BitScript& script) {
  int64_t count = 0;
  if constexpr (requires { op.count(); }) count = op.count();
  if constexpr (requires { op.data(); }) {
    argument = std::ssize(op.data());
    script.data += op.data();
  }
  script.ops.push_back({kind, op.start(), count, argument});
  return true;
}

// False if it has no kind.
bool AddBitOp(const v1::BitOp& op, BitScript& script) {
  using Kind = BitOp::Kind;
  switch (op.kind_case()) {
    case v1::BitOp::kMove:
      return AddBitOp(Kind::kMove, op.move(), op.move().delta(), script);
    case v1::BitOp::kWrite:
      return AddBitOp(Kind::kWrite, op.write(), 0, script);
    case v1::BitOp::kFill:
      return AddBitOp(Kind::kFill, op.fill(), op.fill().value() ? 1 : 0, script);
    case v1::BitOp::kInsert:
      return AddBitOp(Kind::kInsert, op.insert(), 0, script);
    case v1::BitOp::kErase:
      return AddBitOp(Kind::kErase, op.erase(), 0, script);
    case v1::BitOp::kRead:
      return AddBitOp(Kind::kRead, op.read(), 0, script);
    case v1::BitOp::kCountOnes:
      return AddBitOp(Kind::kCountOnes, op.count_ones(), 0, script);
    case v1::BitOp::kFindOne:
      return AddBitOp(Kind::kFindOne, op.find_one(), op.find_one().skip(), script);
    case v1::BitOp::KIND_NOT_SET:
      break;
  }
  return false;
}

absl::Status ToBitScript(v1::EditBitsRequest& request, BitScript& script) {
  absl::Status known = CheckAllKnown(request);
  if (!known.ok() && !ContextOf(known).index) return known;  // One with an index is about an op.
  if (request.has_open()) {
    v1::EditBitsRequest::Open& open = *request.mutable_open();
    script.data = std::move(*open.mutable_data());
    const int64_t bytes = std::ssize(script.data);
    script.open = {open.has_size_bits() ? open.size_bits() : bytes * 8, bytes};
  }
  WS_RETURN_IF_ERROR(known);
  for (int index = 0; index < request.ops_size(); ++index) {
    if (AddBitOp(request.ops(index), script)) continue;
    return InvalidArgument("an op has no kind; set one, such as move",
                           {.reason = "MISSING_FIELD", .field = "ops.kind", .index = index});
  }
  return absl::OkStatus();
}

absl::Status ReadBitMessage(grpc::ByteBuffer& bytes, const ServiceContext& service, Account* client,
                            BitSession::Message& message) {
  const auto size = static_cast<int64_t>(bytes.Length());
  if (size > service.max_request_bytes) {
    return LimitExceeded(
        absl::StrCat("the request has ", size, " bytes, over the limit of ",
                     service.max_request_bytes, " (--max-request-bytes); send less at a time"),
        {.reason = "REQUEST_TOO_LARGE", .needed = size});
  }
  const bool small = size <= kSmallBitRequestBytes;
  BitScript script;
  const bool plain = small && ReadPlainBitOps(bytes, script);
  ParsedSize parsed = {.wire_bytes = size, .fields = std::ssize(script.ops)};
  if (!small) {
    const int64_t max_work = service.bits.options.max_work_bytes;
    const int64_t least_work = CountBitOps(bytes) * kMinBitOpBytes;
    if (least_work > max_work) return TooMuchBitWork(least_work, max_work);
  }
  if (!plain) {
    parsed = MeasureMessage(bytes, 0, static_cast<int>(size), *v1::EditBitsRequest::descriptor());
  }
  absl::StatusOr<Admission> room = service.scheduler.Admit(client, parsed.bytes());
  if (!room.ok()) return ExplainNoRoom(room.status(), parsed);
  message.room = *std::move(room);
  if (plain) {
    message.script = std::move(script);
    return absl::OkStatus();
  }
  google::protobuf::ArenaOptions options;
  options.max_block_size = size_t{64} << 10;
  options.start_block_size = std::clamp<size_t>(size * 8, 1000, options.max_block_size);
  google::protobuf::Arena arena(options);
  v1::EditBitsRequest& request = *v1::EditBitsRequest::default_instance().New(&arena);
  WS_RETURN_IF_ERROR(
      ParseAndFree(bytes, 0, static_cast<int>(size), service.row_buffers, request).status());
  return ToBitScript(request, message.script);
}

v1::EditBitsResponse AllButResults(const BitSession::Result& result) {
  v1::EditBitsResponse response;
  response.set_size_bits(result.size_bits);
  if (const Execution& ran = result.answer.execution; ran.batch_requests > 0) {
    v1::Execution& execution = *response.mutable_execution();
    execution.set_backend(ran.placement == Placement::kCpu ? v1::BACKEND_CPU : v1::BACKEND_CUDA);
    execution.set_batch_requests(ran.batch_requests);
    execution.set_queue_micros(absl::ToInt64Microseconds(ran.queue_time));
    execution.set_run_micros(absl::ToInt64Microseconds(ran.run_time));
  }
  if (!result.answer.status.ok()) *response.mutable_error() = ToErrorDetail(result.answer.status);
  return response;
}

// Calls visit(data, value) for each op. At most one of the two is set.
template <typename Visit>
void ForEachBitResult(const BitScript& script, const Answer& answer, Visit visit) {
  if (!answer.status.ok()) return;
  const uint32_t* value = Values<uint32_t>(answer.columns[kBitValues]).data();
  std::string_view data = answer.columns[kBitData];
  for (const BitOp& op : script.ops) {
    const size_t bytes = op.kind == BitOp::Kind::kRead ? (op.count + 7) / 8 : 0;
    const bool finds = op.kind == BitOp::Kind::kFindOne;
    visit(data.substr(0, bytes),
          finds || op.kind == BitOp::Kind::kCountOnes ? int64_t{*value++} - (finds ? 1 : 0) : 0);
    data.remove_prefix(bytes);
  }
}

size_t BitResultBytes(std::string_view data, int64_t value) {
  if (!data.empty()) return 1 + BitOutput::VarintSize64(data.size()) + data.size();
  return value == 0 ? 0 : 1 + BitOutput::VarintSize64(value);
}

uint8_t* WriteFieldHead(int number, size_t bytes, uint8_t* at) {
  at = BitWire::WriteTagToArray(number, BitWire::WIRETYPE_LENGTH_DELIMITED, at);
  return BitOutput::WriteVarint64ToArray(bytes, at);
}

}  // namespace

BitSession::Message DecodeBitMessage(grpc::ByteBuffer& bytes, const ServiceContext& service,
                                     Account* client) {
  BitSession::Message message;
  message.refusal = ReadBitMessage(bytes, service, client, message);
  bytes.Clear();
  return message;
}

// The results are written straight from the columns. This runs on the thread of a CUDA stream,
// which stays idle meanwhile, and building a message for each would take several times as long.
grpc::ByteBuffer EncodeBitResult(const BitScript& script, const BitSession::Result& result) {
  const v1::EditBitsResponse head = AllButResults(result);
  size_t size = head.ByteSizeLong();
  ForEachBitResult(script, result.answer, [&](std::string_view data, int64_t value) {
    const size_t bytes = BitResultBytes(data, value);
    size += 1 + BitOutput::VarintSize64(bytes) + bytes;
  });
  const grpc::Slice slice(size);
  uint8_t* at = head.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  ForEachBitResult(script, result.answer, [&](std::string_view data, int64_t value) {
    at = WriteFieldHead(v1::EditBitsResponse::kResultsFieldNumber, BitResultBytes(data, value), at);
    if (!data.empty()) {
      at = WriteFieldHead(v1::BitResult::kDataFieldNumber, data.size(), at);
      at = BitOutput::WriteRawToArray(data.data(), static_cast<int>(data.size()), at);
    } else if (value != 0) {
      at = BitWire::WriteInt64ToArray(v1::BitResult::kValueFieldNumber, value, at);
    }
  });
  return {&slice, 1};
}

}  // namespace warpstring
