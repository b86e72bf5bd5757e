#include "warpstring/rows.h"

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

namespace warpstring::client {
namespace {

static_assert(std::endian::native == std::endian::little, "offsets are copied as they are");

using Views = std::vector<std::string_view>;

constexpr size_t kOffsetBytes = sizeof(int32_t);
constexpr size_t kMaxDataBytes = std::numeric_limits<int32_t>::max();

int32_t OffsetAt(std::string_view offsets, size_t index) {
  int32_t offset = 0;
  std::memcpy(&offset, offsets.data() + (index * kOffsetBytes), kOffsetBytes);
  return offset;
}

absl::StatusOr<Views> ViewOffsets(std::string_view data, std::string_view offsets) {
  if (offsets.empty() || offsets.size() % kOffsetBytes != 0) {
    return absl::InvalidArgumentError("offsets must hold one or more int32 values");
  }
  Views views((offsets.size() / kOffsetBytes) - 1);
  for (size_t row = 0; row < views.size(); ++row) {
    const int32_t begin = OffsetAt(offsets, row);
    const int32_t end = OffsetAt(offsets, row + 1);
    if (begin < 0 || end < begin || std::cmp_greater(end, data.size())) {
      return absl::InvalidArgumentError("offsets must never fall, and must lie within the data");
    }
    views[row] = data.substr(begin, end - begin);
  }
  return views;
}

absl::StatusOr<Views> ViewFixed(std::string_view data, int32_t row_bytes) {
  if (row_bytes <= 0 || data.size() % row_bytes != 0) {
    return absl::InvalidArgumentError("row_bytes must be positive and divide the data's size");
  }
  Views views(data.size() / row_bytes);
  for (size_t row = 0; row < views.size(); ++row) {
    views[row] = data.substr(row * row_bytes, row_bytes);
  }
  return views;
}

Views ViewLines(std::string_view data) {
  Views views;
  for (size_t feed = data.find('\n'); feed != std::string_view::npos; feed = data.find('\n')) {
    views.push_back(data.substr(0, feed > 0 && data[feed - 1] == '\r' ? feed - 1 : feed));
    data.remove_prefix(feed + 1);
  }
  if (!data.empty()) views.push_back(data);
  return views;
}

}  // namespace

RowsBuilder& RowsBuilder::Add(std::string_view row) {
  overflowed_ = overflowed_ || row.size() > kMaxDataBytes - data_.size();
  if (overflowed_) return *this;
  data_.append(row);
  const auto end = static_cast<int32_t>(data_.size());
  ends_.append(reinterpret_cast<const char*>(&end), kOffsetBytes);
  return *this;
}

absl::StatusOr<v1::Rows> RowsBuilder::Build() {
  RowsBuilder built = std::exchange(*this, {});
  if (built.overflowed_) return absl::ResourceExhaustedError("packed rows must be under 2 GiB");
  v1::Rows rows;
  rows.mutable_packed()->set_data(std::move(built.data_));
  rows.mutable_packed()->set_offsets(std::string(kOffsetBytes, '\0') + built.ends_);
  return rows;
}

v1::Rows PackLines(std::string text) {
  v1::Rows rows;
  *rows.mutable_packed()->mutable_data() = std::move(text);
  rows.mutable_packed()->set_lines(true);
  return rows;
}

absl::StatusOr<Views> ViewRows(const v1::Rows& rows) {
  const bool has_texts = !rows.texts().empty();
  const bool has_blobs = !rows.blobs().empty();
  if ((has_texts && has_blobs) || ((has_texts || has_blobs) && rows.has_packed())) {
    return absl::InvalidArgumentError("rows must set at most one of texts, blobs and packed");
  }
  if (has_texts) return Views(rows.texts().begin(), rows.texts().end());
  if (!rows.has_packed()) return Views(rows.blobs().begin(), rows.blobs().end());
  const v1::Packed& packed = rows.packed();
  if (packed.has_offsets()) return ViewOffsets(packed.data(), packed.offsets());
  if (packed.has_row_bytes()) return ViewFixed(packed.data(), packed.row_bytes());
  if (packed.lines()) return ViewLines(packed.data());
  return absl::InvalidArgumentError("packed rows need offsets, row_bytes or lines");
}

}  // namespace warpstring::client
