// Writes a RowSlice: as the bytes of a request, as a message, or into a region.

#include <algorithm>
#include <cstring>

#include "client/lib/row_slice.h"
#include "client/lib/utf8.h"
#include "google/protobuf/io/coded_stream.h"
#include "warpstring/v1/hash.pb.h"
#include "warpstring/v1/min_hash.pb.h"
#include "warpstring/v1/search.pb.h"
#include "warpstring/v1/transform.pb.h"

namespace warpstring::client {
namespace {

using google::protobuf::io::CodedOutputStream;

constexpr int kInputField = v1::HashRequest::kInputFieldNumber;
static_assert(kInputField == int{v1::TransformRequest::kInputFieldNumber} &&
              kInputField == int{v1::SearchRequest::kInputFieldNumber} &&
              kInputField == int{v1::HashWindowsRequest::kInputFieldNumber} &&
              kInputField == int{v1::MinHashRequest::kInputFieldNumber} &&
              kInputField == int{v1::NearestRequest::kInputFieldNumber} &&
              kInputField == int{v1::EditDistanceRequest::kLeftFieldNumber});

constexpr int64_t kAlignment = 64;

int64_t Align(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

// Every field written here has a number below 16, and so a tag of one byte.
size_t FieldBytes(size_t content) { return 1 + CodedOutputStream::VarintSize64(content) + content; }

uint8_t* WriteNumber(int field, uint64_t value, uint8_t* out) {
  *out = static_cast<uint8_t>(field << 3);
  return CodedOutputStream::WriteVarint64ToArray(value, out + 1);
}

uint8_t* BeginField(int field, size_t content, uint8_t* out) {
  constexpr int kLengthDelimited = 2;
  *out = static_cast<uint8_t>((field << 3) | kLengthDelimited);
  return CodedOutputStream::WriteVarint64ToArray(content, out + 1);
}

uint8_t* WriteField(int field, const char* content, size_t size, uint8_t* out) {
  out = BeginField(field, size, out);
  if (size > 0) std::memcpy(out, content, size);
  return out + size;
}

}  // namespace

void RowSlice::WriteOffsets(char* out) const {
  // Copies, since a write through `out` could otherwise change the members.
  const char* const in = side_;
  const int64_t count = rows_ + 1;
  const auto first = static_cast<int32_t>(Offset(0));
  for (int64_t i = 0; i < count; ++i) {
    int32_t offset = 0;
    std::memcpy(&offset, in + (i * kInt32Bytes), sizeof(offset));
    offset -= first;
    std::memcpy(out + (i * kInt32Bytes), &offset, sizeof(offset));
  }
}

size_t RowSlice::PackedWireBytes() const {
  if (form_ == Form::kOffsets) return FieldBytes(bytes_) + FieldBytes(OffsetsBytes());
  return FieldBytes(bytes_) + 1 +
         CodedOutputStream::VarintSize64(form_ == Form::kFixed ? row_bytes_ : 1);
}

size_t RowSlice::RowsWireBytes() const {
  if (!HoldsStrings()) return FieldBytes(PackedWireBytes());
  size_t bytes = 0;
  for (int64_t row = 0; row < rows_; ++row) bytes += FieldBytes(strings_[row]->size());
  return bytes;
}

size_t RowSlice::SideBytes(Side side) const {
  size_t bytes = 0;
  for (int64_t row = 0; row < rows_; ++row) bytes += (pairs_[row].*side).size();
  return bytes;
}

size_t RowSlice::SideWireBytes(Side side) const {
  return FieldBytes(SideBytes(side)) + FieldBytes(OffsetsBytes());
}

uint8_t* RowSlice::WriteSideData(Side side, uint8_t* out) const {
  for (int64_t row = 0; row < rows_; ++row) {
    const std::string_view text = pairs_[row].*side;
    if (!text.empty()) std::memcpy(out, text.data(), text.size());
    out += text.size();
  }
  return out;
}

uint8_t* RowSlice::WriteSideOffsets(Side side, uint8_t* out) const {
  uint32_t end = 0;
  out = CodedOutputStream::WriteLittleEndian32ToArray(end, out);
  for (int64_t row = 0; row < rows_; ++row) {
    end += static_cast<uint32_t>((pairs_[row].*side).size());
    out = CodedOutputStream::WriteLittleEndian32ToArray(end, out);
  }
  return out;
}

uint8_t* RowSlice::WriteSide(int field, Side side, uint8_t* out) const {
  const size_t packed_bytes = SideWireBytes(side);
  out = BeginField(field, FieldBytes(packed_bytes), out);
  out = BeginField(v1::Rows::kPackedFieldNumber, packed_bytes, out);
  out = WriteSideData(side, BeginField(v1::Packed::kDataFieldNumber, SideBytes(side), out));
  return WriteSideOffsets(side, BeginField(v1::Packed::kOffsetsFieldNumber, OffsetsBytes(), out));
}

size_t RowSlice::WireBytes() const {
  if (form_ == Form::kRowPairs) {
    return FieldBytes(FieldBytes(SideWireBytes(&RowPair::left))) +
           FieldBytes(FieldBytes(SideWireBytes(&RowPair::right)));
  }
  return form_ == Form::kPairs ? 2 * FieldBytes(bytes_) : FieldBytes(RowsWireBytes());
}

uint8_t* RowSlice::WriteWire(uint8_t* out) const {
  if (form_ == Form::kRowPairs) {
    out = WriteSide(v1::EditDistanceRequest::kLeftFieldNumber, &RowPair::left, out);
    return WriteSide(v1::EditDistanceRequest::kRightFieldNumber, &RowPair::right, out);
  }
  if (form_ == Form::kPairs) {
    out = WriteField(v1::MultiplyRequest::kLeftFieldNumber, data_, bytes_, out);
    return WriteField(v1::MultiplyRequest::kRightFieldNumber, side_, bytes_, out);
  }
  out = BeginField(kInputField, RowsWireBytes(), out);
  if (HoldsStrings()) {
    const int field =
        form_ == Form::kTexts ? v1::Rows::kTextsFieldNumber : v1::Rows::kBlobsFieldNumber;
    for (int64_t row = 0; row < rows_; ++row) {
      out = WriteField(field, strings_[row]->data(), strings_[row]->size(), out);
    }
    return out;
  }
  out = BeginField(v1::Rows::kPackedFieldNumber, PackedWireBytes(), out);
  out = WriteField(v1::Packed::kDataFieldNumber, data_, bytes_, out);
  if (form_ == Form::kFixed) return WriteNumber(v1::Packed::kRowBytesFieldNumber, row_bytes_, out);
  if (form_ == Form::kLines) return WriteNumber(v1::Packed::kLinesFieldNumber, 1, out);
  out = BeginField(v1::Packed::kOffsetsFieldNumber, OffsetsBytes(), out);
  WriteOffsets(reinterpret_cast<char*>(out));
  return out + OffsetsBytes();
}

v1::Rows RowSlice::Copy() const {
  v1::Rows rows;
  if (HoldsStrings()) {
    auto& strings = form_ == Form::kTexts ? *rows.mutable_texts() : *rows.mutable_blobs();
    for (int64_t row = 0; row < rows_; ++row) *strings.Add() = *strings_[row];
    return rows;
  }
  v1::Packed& packed = *rows.mutable_packed();
  packed.mutable_data()->assign(data_, bytes_);
  if (form_ == Form::kLines) {
    packed.set_lines(true);
  } else if (form_ == Form::kFixed) {
    packed.set_row_bytes(row_bytes_);
  } else {
    packed.mutable_offsets()->resize(OffsetsBytes());
    WriteOffsets(packed.mutable_offsets()->data());
  }
  return rows;
}

int64_t RowSlice::PlacedBytes() const {
  if (form_ == Form::kRowPairs) return Align(bytes_ + static_cast<int64_t>(2 * OffsetsBytes()));
  return Align(weight() + kAlignment + kInt32Bytes);
}

bool RowSlice::Place(const SharedRegion& region, v1::EditDistanceRequest& request) const {
  if (form_ != Form::kRowPairs) return Place(region, *request.mutable_left()->mutable_packed());
  auto* const start = reinterpret_cast<uint8_t*>(region.bytes().data());
  uint8_t* offsets = start;
  uint8_t* data = start + (2 * OffsetsBytes());
  for (const Side side : {&RowPair::left, &RowPair::right}) {
    v1::Packed& packed =
        *(side == &RowPair::left ? request.mutable_left() : request.mutable_right())
             ->mutable_packed();
    *packed.mutable_shared_offsets() = region.Span(offsets - start, OffsetsBytes());
    *packed.mutable_shared_data() = region.Span(data - start, SideBytes(side));
    offsets = WriteSideOffsets(side, offsets);
    data = WriteSideData(side, data);
  }
  return true;
}

bool RowSlice::Place(const SharedRegion& region, v1::Packed& packed) const {
  if (form_ == Form::kPairs || form_ == Form::kRowPairs) return false;
  char* const data = region.bytes().data();
  char* const offsets = data + Align(bytes_);
  if (HoldsStrings()) {
    int32_t end = 0;
    std::memcpy(offsets, &end, sizeof(end));
    for (int64_t row = 0; row < rows_; ++row) {
      const std::string& text = *strings_[row];
      if (form_ == Form::kTexts && !IsUtf8(text)) return false;
      end += static_cast<int32_t>(text.copy(data + end, text.size()));
      std::memcpy(offsets + ((row + 1) * kInt32Bytes), &end, sizeof(end));
    }
  } else {
    std::copy_n(data_, bytes_, data);
    if (form_ == Form::kOffsets) WriteOffsets(offsets);
  }
  *packed.mutable_shared_data() = region.Span(0, bytes_);
  if (form_ == Form::kLines) {
    packed.set_lines(true);
  } else if (form_ == Form::kFixed) {
    packed.set_row_bytes(row_bytes_);
  } else {
    *packed.mutable_shared_offsets() = region.Span(Align(bytes_), OffsetsBytes());
  }
  return true;
}

}  // namespace warpstring::client
