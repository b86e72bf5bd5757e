#pragma once

#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "kernels/core/columns.h"
#include "kernels/core/input.h"

namespace warpstring {

// One piece's rows on the CPU, back to back, with count() + 1 offsets from 0. It borrows the
// input's bytes where they already lie like that. Those may be in shared memory and change at any
// moment, so no bound may depend on two reads of a byte agreeing. The offsets are always its own.
class HostRows {
 public:
  explicit HostRows(const Input& input);

  int32_t count() const { return static_cast<int32_t>(offsets().size()) - 1; }
  int32_t bytes() const { return offsets().back(); }
  absl::Span<const int32_t> offsets() const { return Values<int32_t>(offsets_); }

  const uint8_t* data() const {
    return reinterpret_cast<const uint8_t*>(borrowed_ != nullptr ? borrowed_ : data_.data());
  }

  absl::Span<const uint8_t> Row(int32_t row) const {
    return {data() + offsets()[row], static_cast<size_t>(offsets()[row + 1] - offsets()[row])};
  }

  // Null if the bytes are borrowed.
  uint8_t* owned_data();
  void SetData(Column data);
  absl::Span<int32_t> mutable_offsets() { return MutableValues<int32_t>(offsets_); }
  void KeepFirst(int32_t rows) { ResizeColumn<int32_t>(offsets_, rows + 1); }

  // The data and the offsets.
  Columns TakeColumns() &&;

 private:
  void JoinLines(std::string_view text);

  const char* borrowed_ = nullptr;
  Column data_;
  Column offsets_;
};

}  // namespace warpstring
