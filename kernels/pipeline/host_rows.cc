#include "kernels/pipeline/host_rows.h"

#include <utility>

namespace warpstring {

HostRows::HostRows(const Input& input) {
  const bool contiguous = input.contiguous();
  if (contiguous) {
    borrowed_ = input.data().data();
  } else {
    data_.reserve(input.bytes());
  }
  if (input.form() != Input::Form::kLines)
    offsets_.reserve((input.CountRows() + 1) * sizeof(int32_t));
  int32_t end = 0;
  AppendValue(offsets_, end);
  input.ForEachRow([&](std::string_view row) {
    if (!contiguous) data_.append(row);
    end += static_cast<int32_t>(row.size());
    AppendValue(offsets_, end);
  });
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
