#include "kernels/pipeline/host_rows.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/pipeline/host_lines.h"

namespace warpstring {

HostRows::HostRows(const Input& input) {
  if (input.form() == Input::Form::kLines) {
    JoinLines(input.data());
    return;
  }
  int32_t* offsets = ResizeColumn<int32_t>(offsets_, input.CountRows() + 1);
  const bool contiguous = input.contiguous();
  if (contiguous) {
    borrowed_ = input.data().data();
  } else {
    data_.reserve(input.bytes());
  }
  const size_t bytes = input.bytes();
  size_t end = 0;
  input.ForEachRow([&](std::string_view row) {
    if (!contiguous) data_.append(row);
    // The bound holds even if the input's offsets have changed since they were checked.
    end += std::min(row.size(), bytes - end);
    *++offsets = static_cast<int32_t>(end);
  });
}

void HostRows::JoinLines(std::string_view text) {
  // A copy of fixed size has no branches, and the next line overwrites the excess.
  constexpr int32_t kShortLineBytes = 96;
  const auto last_short_begin = static_cast<int32_t>(text.size()) - kShortLineBytes;
  char* data = ResizeColumn<char>(data_, std::ssize(text));
  int32_t end = 0;
  AppendValue(offsets_, end);
  for (LineFinder finder(text); !finder.done();) {
    int32_t ends[LineFinder::kMaxLines];
    size_t count = 0;
    for (const Line line : finder.Next()) {
      if (line.size <= kShortLineBytes && line.begin <= last_short_begin) {
        std::memcpy(data + end, text.data() + line.begin, kShortLineBytes);
      } else {
        std::memcpy(data + end, text.data() + line.begin, line.size);
      }
      ends[count++] = end += line.size;
    }
    offsets_.append(reinterpret_cast<const char*>(ends), count * sizeof(int32_t));
  }
}

uint8_t* HostRows::owned_data() {
  return borrowed_ != nullptr ? nullptr : reinterpret_cast<uint8_t*>(data_.data());
}

void HostRows::SetData(Column data) {
  data_ = std::move(data);
  borrowed_ = nullptr;
}

Columns HostRows::TakeColumns() && {
  if (borrowed_ != nullptr) data_.assign(borrowed_, bytes());
  data_.resize(bytes());
  Columns columns(2);
  columns[0] = std::move(data_);
  columns[1] = std::move(offsets_);
  return columns;
}

}  // namespace warpstring
