#include "client/lib/row_slice.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/lib/server_errors.h"
#include "client/lib/utf8.h"
#include "google/protobuf/io/coded_stream.h"
#include "warpstring/rows.h"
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

constexpr int64_t kInt32Bytes = sizeof(int32_t);
constexpr int64_t kAlignment = 64;
constexpr size_t kNone = std::string_view::npos;

int64_t Align(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

absl::Status Malformed(const std::string& message, const char* reason, const char* field,
                       std::optional<int64_t> row = std::nullopt) {
  v1::ErrorDetail detail;
  detail.set_reason(reason);
  detail.set_field(field);
  if (row.has_value()) detail.set_row(*row);
  return DetailedError(absl::StatusCode::kInvalidArgument, message, detail);
}

bool HasUnknownFields(const google::protobuf::Message& message) {
  return !message.GetReflection()->GetUnknownFields(message).empty();
}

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

absl::StatusOr<RowSlice> RowSlice::Of(const v1::Rows& rows) {
  const bool has_texts = !rows.texts().empty();
  const bool has_blobs = !rows.blobs().empty();
  if ((has_texts && has_blobs) || ((has_texts || has_blobs) && rows.has_packed())) {
    return Malformed("set at most one of texts, blobs and packed", "CONFLICTING_FIELDS", "input");
  }
  const v1::Packed& packed = rows.packed();
  if (HasUnknownFields(rows) || HasUnknownFields(packed)) {
    return Malformed("the rows have a field that this client lacks", "UNKNOWN_FIELD", "input");
  }
  if (!rows.has_packed()) {
    const auto& strings = has_blobs ? rows.blobs() : rows.texts();
    RowSlice slice(has_blobs ? Form::kBlobs : Form::kTexts);
    slice.strings_ = strings.data();
    slice.rows_ = strings.size();
    for (const std::string& row : strings) slice.bytes_ += std::ssize(row);
    return slice;
  }
  if (packed.has_offsets()) return OfOffsets(packed.data(), packed.offsets());
  if (packed.lines()) return OfLines(packed.data());
  if (!packed.has_row_bytes()) {
    return Malformed("packed rows need offsets, row_bytes, or lines set to true", "MISSING_FIELD",
                     "input.packed");
  }
  if (packed.row_bytes() <= 0 || packed.data().size() % packed.row_bytes() != 0) {
    return Malformed("row_bytes must be positive and divide the data's size", "BAD_ROW_BYTES",
                     "input.packed.row_bytes");
  }
  RowSlice slice(Form::kFixed);
  slice.data_ = packed.data().data();
  slice.bytes_ = std::ssize(packed.data());
  slice.row_bytes_ = packed.row_bytes();
  slice.rows_ = slice.bytes_ / slice.row_bytes_;
  return slice;
}

absl::StatusOr<RowSlice> RowSlice::OfOffsets(std::string_view data, std::string_view offsets) {
  const auto bad = [](std::optional<int64_t> row) {
    return Malformed("offsets must be rows + 1 int32 values that never fall and lie in the data",
                     "BAD_OFFSETS", "input.packed.offsets", row);
  };
  if (offsets.empty() || offsets.size() % kInt32Bytes != 0) return bad(std::nullopt);
  RowSlice slice(Form::kOffsets);
  slice.side_ = offsets.data();
  slice.rows_ = (std::ssize(offsets) / kInt32Bytes) - 1;
  const int64_t first = slice.Offset(0);
  if (first < 0 || first > std::ssize(data)) return bad(std::nullopt);
  for (int64_t row = 0; row < slice.rows_; ++row) {
    const int64_t end = slice.Offset(row + 1);
    if (end < slice.Offset(row) || end > std::ssize(data)) return bad(row);
  }
  slice.data_ = data.data() + first;
  slice.bytes_ = slice.Offset(slice.rows_) - first;
  return slice;
}

absl::StatusOr<RowSlice> RowSlice::Of(const v1::MultiplyRequest& request) {
  if (request.left_size() != request.right_size()) {
    return Malformed(absl::StrCat("left has ", request.left_size(), " values, but right has ",
                                  request.right_size()),
                     "LENGTH_MISMATCH", "right");
  }
  RowSlice slice(Form::kPairs);
  slice.data_ = reinterpret_cast<const char*>(request.left().data());
  slice.side_ = reinterpret_cast<const char*>(request.right().data());
  slice.rows_ = request.left_size();
  slice.bytes_ = slice.rows_ * kInt32Bytes;
  return slice;
}

absl::StatusOr<RowSlice> RowSlice::Of(const v1::EditDistanceRequest& request) {
  absl::StatusOr<RowSlice> left = Of(request.left());
  if (!left.ok()) return left;
  absl::StatusOr<RowSlice> right = Of(request.right());
  if (!right.ok()) return right;
  const int64_t count = right->CountRows();
  if (count == 1) return left;
  if (count != left->CountRows()) {
    return Malformed(absl::StrCat("left has ", left->CountRows(), " rows, but right has ", count),
                     "LENGTH_MISMATCH", "right");
  }
  auto pairs = std::make_shared<std::vector<RowPair>>(count);
  RowSlice slice(Form::kRowPairs);
  for (const Side side : {&RowPair::left, &RowPair::right}) {
    const v1::Rows& rows = side == &RowPair::left ? request.left() : request.right();
    // They travel packed, where the server would not check this.
    if (!std::all_of(rows.texts().begin(), rows.texts().end(), IsUtf8)) {
      return Malformed("a text is not UTF-8", "INVALID_UTF8",
                       side == &RowPair::left ? "left.texts" : "right.texts");
    }
    const absl::StatusOr<std::vector<std::string_view>> views = ViewRows(rows);
    if (!views.ok()) return views.status();
    for (int64_t row = 0; row < count; ++row) {
      (*pairs)[row].*side = (*views)[row];
      slice.bytes_ += std::ssize((*views)[row]);
    }
  }
  slice.rows_ = count;
  slice.pairs_ = pairs->data();
  slice.all_pairs_ = std::move(pairs);
  return slice;
}

RowSlice RowSlice::OfLines(std::string_view text) {
  RowSlice slice(Form::kLines);
  slice.data_ = text.data();
  slice.bytes_ = std::ssize(text);
  return slice;
}

int64_t RowSlice::weight() const {
  return form_ == Form::kLines || form_ == Form::kFixed ? bytes_ : bytes_ + (kInt32Bytes * rows_);
}

bool RowSlice::HasSeveralRows() const {
  if (form_ != Form::kLines) return rows_ > 1;
  return bytes_ > 1 && std::string_view(data_, bytes_ - 1).find('\n') != kNone;
}

std::optional<int64_t> RowSlice::rows() const {
  return form_ == Form::kLines ? std::nullopt : std::optional(rows_);
}

int64_t RowSlice::CountRows() const {
  if (form_ != Form::kLines || bytes_ == 0) return rows_;
  return std::count(data_, data_ + bytes_ - 1, '\n') + 1;
}

int64_t RowSlice::BytesOfRow(int64_t row) const {
  if (HoldsStrings()) return std::ssize(*strings_[row]);
  return std::ssize(pairs_[row].left) + std::ssize(pairs_[row].right);
}

int64_t RowSlice::Offset(int64_t row) const {
  int32_t offset = 0;
  std::memcpy(&offset, side_ + (row * kInt32Bytes), sizeof(offset));
  return offset;
}

RowSlice RowSlice::TakeFront(int64_t max_weight) {
  if (empty() || weight() <= max_weight) return TakeRows(rows_, bytes_);
  if (form_ == Form::kLines) {
    const std::string_view text(data_, bytes_);
    size_t feed = text.substr(0, max_weight).rfind('\n');
    if (feed == kNone) feed = text.find('\n', max_weight);
    return TakeRows(0, feed == kNone ? bytes_ : static_cast<int64_t>(feed) + 1);
  }
  if (form_ == Form::kFixed || form_ == Form::kPairs) {
    const int64_t rows = std::max<int64_t>(max_weight / (weight() / rows_), 1);
    return TakeRows(rows, rows * (bytes_ / rows_));
  }
  const auto fits = [&](int64_t rows, int64_t bytes) {
    return bytes + (kInt32Bytes * rows) <= max_weight;
  };
  int64_t rows = 1;
  if (HoldsStrings() || form_ == Form::kRowPairs) {
    int64_t bytes = BytesOfRow(0);
    while (rows < rows_ && fits(rows + 1, bytes + BytesOfRow(rows))) bytes += BytesOfRow(rows++);
    return TakeRows(rows, bytes);
  }
  for (int64_t most = rows_; rows < most;) {
    const int64_t middle = (rows + most + 1) / 2;
    if (fits(middle, Offset(middle) - Offset(0))) {
      rows = middle;
    } else {
      most = middle - 1;
    }
  }
  return TakeRows(rows, Offset(rows) - Offset(0));
}

RowSlice RowSlice::TakeRows(int64_t rows, int64_t bytes) {
  RowSlice front = *this;
  front.rows_ = rows;
  front.bytes_ = bytes;
  rows_ -= rows;
  bytes_ -= bytes;
  if (data_ != nullptr) data_ += bytes;
  if (side_ != nullptr) side_ += rows * kInt32Bytes;
  if (strings_ != nullptr) strings_ += rows;
  if (pairs_ != nullptr) pairs_ += rows;
  return front;
}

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
