#include "client/lib/row_slice.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/lib/server_errors.h"
#include "client/lib/utf8.h"
#include "warpstring/rows.h"

namespace warpstring::client {
namespace {

constexpr size_t kNone = std::string_view::npos;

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

}  // namespace warpstring::client
