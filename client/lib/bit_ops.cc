// The messages of EditBits, written and read in their wire form. The generated classes would make
// two objects for each op and one for each result, which takes longer than a GPU needs for the op.

#include "warpstring/bit_ops.h"

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace warpstring {
namespace {

using OpWire = google::protobuf::internal::WireFormatLite;
using OpInput = google::protobuf::io::CodedInputStream;
using OpOutput = google::protobuf::io::CodedOutputStream;

constexpr uint32_t BytesTag(int number) {
  return OpWire::MakeTag(number, OpWire::WIRETYPE_LENGTH_DELIMITED);
}

// For field numbers below 16, as all of these are.
size_t BytesFieldSize(size_t bytes) { return 1 + OpOutput::VarintSize64(bytes) + bytes; }

uint8_t* WriteBytesHead(int number, size_t bytes, uint8_t* at) {
  return OpOutput::WriteVarint64ToArray(bytes, OpOutput::WriteTagToArray(BytesTag(number), at));
}

}  // namespace

// In every kind of op the numbers are the fields from 1 on, and the data is the next.
BitOps& BitOps::Add(int kind, std::initializer_list<int64_t> numbers, std::string_view data) {
  size_t bytes = data.empty() ? 0 : BytesFieldSize(data.size());
  for (const int64_t number : numbers) bytes += 1 + OpOutput::VarintSize64(number);
  const size_t before = wire_.size();
  wire_.resize(before + BytesFieldSize(BytesFieldSize(bytes)));
  auto* at = reinterpret_cast<uint8_t*>(&wire_[before]);
  at = WriteBytesHead(v1::EditBitsRequest::kOpsFieldNumber, BytesFieldSize(bytes), at);
  at = WriteBytesHead(kind, bytes, at);
  int field = 1;
  for (const int64_t number : numbers) at = OpWire::WriteInt64ToArray(field++, number, at);
  if (!data.empty()) std::ranges::copy(data, WriteBytesHead(field, data.size(), at));
  ++size_;
  return *this;
}

BitOps& BitOps::Move(int64_t start, int64_t count, int64_t delta) {
  return Add(v1::BitOp::kMoveFieldNumber, {start, count, delta});
}

BitOps& BitOps::Write(int64_t start, int64_t count, std::string_view data) {
  return Add(v1::BitOp::kWriteFieldNumber, {start, count}, data);
}

BitOps& BitOps::Fill(int64_t start, int64_t count, bool value) {
  return Add(v1::BitOp::kFillFieldNumber, {start, count, value ? 1 : 0});
}

BitOps& BitOps::Insert(int64_t start, int64_t count, std::string_view data) {
  return Add(v1::BitOp::kInsertFieldNumber, {start, count}, data);
}

BitOps& BitOps::Erase(int64_t start, int64_t count) {
  return Add(v1::BitOp::kEraseFieldNumber, {start, count});
}

BitOps& BitOps::Read(int64_t start, int64_t count) {
  return Add(v1::BitOp::kReadFieldNumber, {start, count});
}

BitOps& BitOps::CountOnes(int64_t start, int64_t count) {
  return Add(v1::BitOp::kCountOnesFieldNumber, {start, count});
}

BitOps& BitOps::FindOne(int64_t start, int64_t skip) {
  return Add(v1::BitOp::kFindOneFieldNumber, {start, skip});
}

std::optional<BitResults> BitResults::Parse(std::string wire) {
  if (wire.size() > std::numeric_limits<int>::max()) return std::nullopt;
  BitResults parsed;
  std::string others;
  OpInput input(reinterpret_cast<const uint8_t*>(wire.data()), static_cast<int>(wire.size()));
  // Reads the length of a field, which must fit in what holds it.
  const auto read_size = [&input](int& size) {
    return input.ReadVarintSizeAsInt(&size) && size <= input.BytesUntilLimit();
  };
  while (input.BytesUntilLimit() > 0) {
    const int begin = input.CurrentPosition();
    if (const uint32_t tag = input.ReadTag();
        tag != BytesTag(v1::EditBitsResponse::kResultsFieldNumber)) {
      if (!OpWire::SkipField(&input, tag)) return std::nullopt;
      others.append(wire, begin, input.CurrentPosition() - begin);
      continue;
    }
    int size = 0;
    if (!read_size(size)) return std::nullopt;
    Result& result = parsed.results_.emplace_back();
    if (size == 0) continue;
    const OpInput::Limit outer = input.PushLimit(size);
    while (input.BytesUntilLimit() > 0) {
      const uint32_t tag = input.ReadTag();
      bool ok = false;
      if (tag == OpWire::MakeTag(v1::BitResult::kValueFieldNumber, OpWire::WIRETYPE_VARINT)) {
        ok = input.ReadVarint64(&result.value);
      } else if (tag == BytesTag(v1::BitResult::kDataFieldNumber)) {
        ok = read_size(result.bytes) && input.Skip(result.bytes);
        result.offset = input.CurrentPosition() - result.bytes;
      } else {
        ok = OpWire::SkipField(&input, tag);
      }
      if (!ok) return std::nullopt;
    }
    input.PopLimit(outer);
  }
  if (!parsed.rest_.ParseFromString(others)) return std::nullopt;
  parsed.wire_ = std::move(wire);
  return parsed;
}

}  // namespace warpstring
