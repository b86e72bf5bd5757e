#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace warpstring {

// No input, intermediate result or reply may be larger, so positions fit in int32_t with room to
// spare. The server refuses size limits above it.
inline constexpr int64_t kMaxBufferBytes = int64_t{1} << 30;

// A validated view of a request's rows, in the form in which they arrived. It owns nothing.
class Input {
 public:
  enum class Form : uint8_t { kOffsets, kFixed, kLines, kStrings };

  // What a row costs to handle beyond its bytes, so that many empty rows are not free.
  static constexpr int64_t kRowWeight = 4;

  Input() = default;  // No rows.

  // `offsets` holds rows + 1 little-endian int32 values, at any alignment.
  static absl::StatusOr<Input> FromOffsets(std::string_view data, std::string_view offsets);
  static absl::StatusOr<Input> FromFixed(std::string_view data, int32_t row_bytes);
  static Input FromLines(std::string_view data);
  static Input FromStrings(absl::Span<const std::string* const> strings);

  Form form() const { return form_; }
  // The bytes of all rows. Lines count with their endings.
  int64_t bytes() const { return bytes_; }
  // The bytes plus kRowWeight for each row that is known without reading the data.
  int64_t weight() const { return bytes_ + kRowWeight * rows_; }
  // Whether data() is the rows, back to back, and nothing else.
  bool contiguous() const { return form_ == Form::kOffsets || form_ == Form::kFixed; }
  // Empty for kStrings.
  std::string_view data() const { return data_; }
  // Only for kFixed.
  int32_t row_bytes() const { return row_bytes_; }

  // Reads all of the data for kLines; takes constant time otherwise.
  int64_t CountRows() const;
  // The bytes of all rows without line endings, at the same cost.
  int64_t CountRowBytes() const;

  // RESOURCE_EXHAUSTED, naming the first such row, if one is longer than `max_row_bytes`.
  absl::Status CheckRowBytes(int64_t max_row_bytes) const;

  // Divides the rows, in order, into one or more parts that weigh at most `max_weight`. A heavier
  // row is a part of its own.
  std::vector<Input> Cut(int64_t max_weight) const;

  // Calls visit(std::string_view) for each row.
  template <typename Visit>
  void ForEachRow(Visit visit) const {
    if (form_ == Form::kLines) {
      for (std::string_view rest = data_; !rest.empty();) visit(TakeLine(rest));
    } else {
      for (int64_t row = 0; row < rows_; ++row) visit(Row(row));
    }
  }

 private:
  static std::string_view TakeLine(std::string_view& rest) {
    const size_t feed = rest.find('\n');
    if (feed == std::string_view::npos) return std::exchange(rest, {});
    const std::string_view line =
        rest.substr(0, feed > 0 && rest[feed - 1] == '\r' ? feed - 1 : feed);
    rest.remove_prefix(feed + 1);
    return line;
  }

  int64_t RawOffset(int64_t row) const {
    int32_t offset = 0;
    std::memcpy(&offset, offsets_ + row * sizeof(offset), sizeof(offset));
    return offset;
  }

  // Where a row starts in data_, for kOffsets and kFixed.
  int64_t Start(int64_t row) const {
    return form_ == Form::kFixed ? row * row_bytes_ : RawOffset(row) - RawOffset(0);
  }

  std::string_view Row(int64_t row) const {
    if (form_ == Form::kStrings) return *strings_[row];
    return {data_.data() + Start(row), static_cast<size_t>(Start(row + 1) - Start(row))};
  }

  Input Slice(int64_t first_row, int64_t end_row) const;
  int64_t EndOfPart(int64_t first_row, int64_t max_weight) const;
  std::vector<Input> CutLines(int64_t max_bytes) const;

  Form form_ = Form::kStrings;
  int32_t row_bytes_ = 0;
  int64_t rows_ = 0;  // Stays 0 for kLines.
  int64_t bytes_ = 0;
  std::string_view data_;
  const char* offsets_ = nullptr;
  const std::string* const* strings_ = nullptr;
};

}  // namespace warpstring
