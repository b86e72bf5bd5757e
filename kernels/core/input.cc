#include "kernels/core/input.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

static_assert(std::endian::native == std::endian::little, "offsets and hashes are little-endian");

constexpr size_t kNone = std::string_view::npos;

absl::Status BadOffsets(const std::string& message, std::optional<int64_t> row = std::nullopt) {
  return InvalidArgument(message,
                         {.reason = "BAD_OFFSETS", .field = "input.packed.offsets", .row = row});
}

absl::Status RowTooLong(int64_t row, int64_t bytes, int64_t limit) {
  return LimitExceeded(absl::StrCat("the row has ", bytes, " bytes, over the limit of ", limit,
                                    " (--max-row-bytes)"),
                       {.reason = "ROW_TOO_LARGE", .field = "input", .row = row, .needed = bytes});
}

}  // namespace

absl::StatusOr<Input> Input::FromOffsets(std::string_view data, std::string_view offsets) {
  if (offsets.empty() || offsets.size() % sizeof(int32_t) != 0) {
    return BadOffsets(absl::StrCat("offsets must hold rows + 1 int32 values, but has ",
                                   offsets.size(), " bytes"));
  }
  Input input;
  input.form_ = Form::kOffsets;
  input.offsets_ = offsets.data();
  input.rows_ = std::ssize(offsets) / 4 - 1;
  const int64_t first = input.RawOffset(0);
  if (first < 0 || first > std::ssize(data)) {
    return BadOffsets(absl::StrCat("the first offset, ", first, ", is outside the ", data.size(),
                                   " bytes of data"));
  }
  int64_t begin = first;
  for (int64_t row = 0; row < input.rows_; ++row) {
    const int64_t end = input.RawOffset(row + 1);
    if (end < begin) return BadOffsets(absl::StrCat("offsets fall from ", begin, " to ", end), row);
    if (end > std::ssize(data)) {
      return BadOffsets(
          absl::StrCat("offset ", end, " is past the ", data.size(), " bytes of data"), row);
    }
    begin = end;
  }
  input.bytes_ = begin - first;
  input.data_ = data.substr(first, input.bytes_);
  return input;
}

absl::StatusOr<Input> Input::FromFixed(std::string_view data, int32_t row_bytes) {
  if (row_bytes <= 0 || data.size() % row_bytes != 0) {
    return InvalidArgument(absl::StrCat("row_bytes must be positive and divide the ", data.size(),
                                        " bytes of data, but is ", row_bytes),
                           {.reason = "BAD_ROW_BYTES", .field = "input.packed.row_bytes"});
  }
  Input input;
  input.form_ = Form::kFixed;
  input.data_ = data;
  input.row_bytes_ = row_bytes;
  input.bytes_ = std::ssize(data);
  input.rows_ = input.bytes_ / row_bytes;
  return input;
}

Input Input::FromLines(std::string_view data) {
  Input input;
  input.form_ = Form::kLines;
  input.data_ = data;
  input.bytes_ = std::ssize(data);
  return input;
}

Input Input::FromStrings(absl::Span<const std::string* const> strings) {
  Input input;
  input.strings_ = strings.data();
  input.rows_ = std::ssize(strings);
  for (const std::string* row : strings) input.bytes_ += std::ssize(*row);
  return input;
}

int64_t Input::CountRows() const {
  if (form_ != Form::kLines) return rows_;
  return std::ranges::count(data_, '\n') + (data_.empty() || data_.back() == '\n' ? 0 : 1);
}

int64_t Input::CountRowBytes() const {
  if (form_ != Form::kLines) return bytes_;
  int64_t total = 0;
  ForEachRow([&](std::string_view row) { total += std::ssize(row); });
  return total;
}

absl::Status Input::CheckRowBytes(int64_t max_row_bytes) const {
  if (bytes_ <= max_row_bytes) return absl::OkStatus();
  if (form_ != Form::kLines) {
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t size = std::ssize(Row(row));
      if (size > max_row_bytes) return RowTooLong(row, size, max_row_bytes);
    }
    return absl::OkStatus();
  }
  // Hopping to the last line feed within the limit reads almost nothing of ordinary text.
  std::string_view rest = data_;
  while (std::ssize(rest) > max_row_bytes) {
    if (const size_t feed = rest.rfind('\n', max_row_bytes); feed != kNone) {
      rest.remove_prefix(feed + 1);
      continue;
    }
    const std::string_view before = data_.substr(0, data_.size() - rest.size());
    const int64_t size = std::ssize(TakeLine(rest));
    if (size > max_row_bytes) return RowTooLong(FromLines(before).CountRows(), size, max_row_bytes);
  }
  return absl::OkStatus();
}

std::vector<Input> Input::Cut(int64_t max_weight) const {
  if (weight() <= max_weight) return {*this};
  if (form_ == Form::kLines) return CutLines(max_weight);
  std::vector<Input> parts;
  for (int64_t first = 0; first < rows_;) {
    const int64_t end = EndOfPart(first, max_weight);
    parts.push_back(Slice(first, end));
    first = end;
  }
  return parts;
}

Input Input::Slice(int64_t first_row, int64_t end_row) const {
  if (form_ == Form::kStrings) {
    return FromStrings({strings_ + first_row, static_cast<size_t>(end_row - first_row)});
  }
  Input part = *this;
  part.rows_ = end_row - first_row;
  part.bytes_ = Start(end_row) - Start(first_row);
  part.data_ = data_.substr(Start(first_row), part.bytes_);
  if (form_ == Form::kOffsets) part.offsets_ += first_row * sizeof(int32_t);
  return part;
}

int64_t Input::EndOfPart(int64_t first_row, int64_t max_weight) const {
  int64_t end = first_row + 1;
  if (form_ == Form::kStrings) {
    for (int64_t weight = std::ssize(Row(first_row)) + kRowWeight; end < rows_; ++end) {
      weight += std::ssize(Row(end)) + kRowWeight;
      if (weight > max_weight) break;
    }
    return end;
  }
  for (int64_t most = rows_; end < most;) {
    const int64_t middle = (end + most + 1) / 2;
    if (Start(middle) - Start(first_row) + kRowWeight * (middle - first_row) <= max_weight) {
      end = middle;
    } else {
      most = middle - 1;
    }
  }
  return end;
}

std::vector<Input> Input::CutLines(int64_t max_bytes) const {
  std::vector<Input> parts;
  for (std::string_view rest = data_; !rest.empty();) {
    size_t size = rest.size();
    if (std::ssize(rest) > max_bytes) {
      size_t feed = rest.rfind('\n', std::max<int64_t>(max_bytes - 1, 0));
      if (feed == kNone) feed = rest.find('\n');
      if (feed != kNone) size = feed + 1;
    }
    parts.push_back(FromLines(rest.substr(0, size)));
    rest.remove_prefix(size);
  }
  return parts;
}

}  // namespace warpstring
