#include "kernels/distance/row_table.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>

namespace warpstring {
namespace {

struct BlankTable {
  BlankTable(int32_t count, int64_t bytes)
      : words(std::make_shared<DeviceTable>(count + 1 + (bytes + Workspace::kPadding) / 4)),
        offsets(reinterpret_cast<int32_t*>(words->data())),
        data(reinterpret_cast<char*>(offsets + count + 1)) {}

  std::shared_ptr<DeviceTable> words;
  int32_t* offsets;
  char* data;
};

// Calls visit(row, bytes) for exactly `rows` rows. Shared lines may have become more or fewer since
// they were counted, but one pass never gives more bytes than the input has.
template <typename Visit>
void ForCountedRows(const Input& input, int32_t rows, Visit visit) {
  int32_t row = 0;
  input.ForEachRow([&](std::string_view bytes) {
    if (row < rows) visit(row++, bytes);
  });
  while (row < rows) visit(row++, std::string_view());
}

}  // namespace

RowTable RowTable::Copy(const Input& input, int32_t rows) {
  BlankTable table(rows, input.bytes());
  const bool contiguous = input.contiguous();
  if (contiguous) std::ranges::copy(input.data(), table.data);
  int32_t end = 0;
  ForCountedRows(input, rows, [&](int32_t row, std::string_view bytes) {
    if (!contiguous) std::ranges::copy(bytes, table.data + end);
    table.offsets[row + 1] = end += static_cast<int32_t>(bytes.size());
  });
  return {std::move(table.words), rows};
}

RowTable RowTable::Interleave(const Input& even, const Input& odd, int32_t rows) {
  BlankTable table(2 * rows, even.bytes() + odd.bytes());
  for (const int side : {0, 1}) {
    ForCountedRows(side == 0 ? even : odd, rows, [&](int32_t row, std::string_view bytes) {
      table.offsets[2 * row + side + 1] = static_cast<int32_t>(bytes.size());
    });
  }
  std::partial_sum(table.offsets, table.offsets + 2 * rows + 1, table.offsets);
  for (const int side : {0, 1}) {
    ForCountedRows(side == 0 ? even : odd, rows, [&](int32_t row, std::string_view bytes) {
      const int32_t* bounds = table.offsets + 2 * row + side;
      std::ranges::copy(bytes.substr(0, bounds[1] - bounds[0]), table.data + bounds[0]);
    });
  }
  return {std::move(table.words), 2 * rows};
}

Input RowTable::Rows(int32_t first, int32_t end) const {
  return *Input::FromOffsets(
      {reinterpret_cast<const char*>(data()), static_cast<size_t>(bytes())},
      {reinterpret_cast<const char*>(offsets() + first), (end - first + 1) * sizeof(int32_t)});
}

bool RowTable::IsAscii() const {
  uint32_t bits = 0;
  for (const uint32_t word : absl::MakeConstSpan(*words_).subspan(count_ + 1)) bits |= word;
  return (bits & 0x80808080U) == 0;
}

DeviceRows RowTable::OnDevice(Workspace& workspace) const {
  const uint32_t* words = workspace.Resident(words_);
  if (words == nullptr) return {};
  return {reinterpret_cast<const uint8_t*>(words + count_ + 1),
          reinterpret_cast<const int32_t*>(words), count_, bytes()};
}

}  // namespace warpstring
