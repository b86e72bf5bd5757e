#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/types/span.h"
#include "kernels/core/device_stream.h"
#include "kernels/core/input.h"
#include "kernels/core/workspace.h"
#include "kernels/pipeline/device_rows.h"

namespace warpstring {

// An immutable copy of rows, in the layout that both back ends read. Copies share their memory.
class RowTable {
 public:
  // Both take `rows` rows of an input, even if its bytes change meanwhile. The inputs' bytes and
  // four for each row must fit in kMaxBufferBytes.
  static RowTable Copy(const Input& input, int32_t rows);
  static RowTable Interleave(const Input& even, const Input& odd, int32_t rows);

  int32_t count() const { return count_; }
  int32_t bytes() const { return offsets()[count_]; }
  const int32_t* offsets() const { return reinterpret_cast<const int32_t*>(words_->data()); }
  const uint8_t* data() const { return reinterpret_cast<const uint8_t*>(offsets() + count_ + 1); }
  int32_t Size(int32_t row) const { return offsets()[row + 1] - offsets()[row]; }

  absl::Span<const uint8_t> Row(int32_t row) const {
    return {data() + offsets()[row], static_cast<size_t>(Size(row))};
  }

  // A view, for as long as any copy of the table lives.
  Input Rows(int32_t first, int32_t end) const;

  // Reads all of the data.
  bool IsAscii() const;

  // Each device gets the table once.
  DeviceRows OnDevice(Workspace& workspace) const;

 private:
  RowTable(std::shared_ptr<const DeviceTable> words, int32_t count)
      : words_(std::move(words)), count_(count) {}

  std::shared_ptr<const DeviceTable> words_;  // The offsets, the data, and zeros.
  int32_t count_;
};

}  // namespace warpstring
