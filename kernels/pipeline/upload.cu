#include <array>
#include <string_view>

#include "kernels/device/launch.cuh"
#include "kernels/pipeline/split_lines.h"
#include "kernels/pipeline/upload.h"

namespace warpstring {
namespace {

// Below this the host finds lines sooner than the device's five launches and one wait.
constexpr int64_t kDeviceSplitBytes = TileSize(64 << 10, 24);

// Fills one device buffer from its start.
class Appender {
 public:
  Appender(int64_t capacity, Workspace& workspace)
      : data_(workspace.Allocate<uint8_t>(capacity)), workspace_(workspace) {}

  void Append(std::string_view bytes) {
    if (workspace_.ok()) workspace_.UploadTo(data_ + size_, bytes.data(), std::ssize(bytes));
    size_ += std::ssize(bytes);
  }

  const uint8_t* data() const { return data_; }
  int32_t size() const { return static_cast<int32_t>(size_); }

 private:
  uint8_t* data_;
  int64_t size_ = 0;
  Workspace& workspace_;
};

UploadedRows UploadLines(absl::Span<Piece* const> pieces, int64_t bytes, Workspace& workspace) {
  Appender text(bytes + 2 * std::ssize(pieces), workspace);
  std::vector<int32_t> starts = {0};
  for (const Piece* piece : pieces) {
    const std::string_view data = piece->input.data();
    text.Append(data);
    // A bare LF would turn a final CR, which is data, into part of the ending.
    if (!data.empty() && data.back() != '\n') text.Append("\r\n");
    starts.push_back(text.size());
  }
  workspace.Mark(Milestone::kUploaded);
  return SplitLines(text.data(), starts, workspace);
}

UploadedRows UploadFixed(absl::Span<Piece* const> pieces, int64_t bytes, Workspace& workspace) {
  const int32_t row_bytes = pieces.front()->input.row_bytes();
  Appender data(bytes, workspace);
  UploadedRows uploaded = {.piece_rows = {0}, .piece_bytes = {0}};
  for (const Piece* piece : pieces) {
    data.Append(piece->input.data());
    uploaded.piece_rows.push_back(data.size() / row_bytes);
    uploaded.piece_bytes.push_back(data.size());
  }
  workspace.Mark(Milestone::kUploaded);
  const int32_t count = uploaded.piece_rows.back();
  auto* offsets = workspace.Allocate<int32_t>(count + 1);
  ForEachAsync(
      count + 1, [=] WS_KERNEL(int32_t row) { offsets[row] = row * row_bytes; }, workspace);
  uploaded.rows = {data.data(), offsets, count, data.size()};
  return uploaded;
}

// Made a few at a time, so that they go from the cache straight to the pinned buffer.
const int32_t* UploadOffsets(absl::Span<Piece* const> pieces, int32_t count, Workspace& workspace) {
  Appender offsets((int64_t{count} + 1) * sizeof(int32_t), workspace);
  std::array<int32_t, TileSize(1024, 3)> pending;
  size_t size = 0;
  const auto flush = [&] {
    offsets.Append({reinterpret_cast<const char*>(pending.data()), size * sizeof(int32_t)});
    size = 0;
  };
  int32_t end = pending[size++] = 0;
  for (const Piece* piece : pieces) {
    piece->input.ForEachRow([&](std::string_view row) {
      if (size == pending.size()) flush();
      pending[size++] = end += static_cast<int32_t>(row.size());
    });
  }
  flush();
  return reinterpret_cast<const int32_t*>(offsets.data());
}

UploadedRows UploadAnyForms(absl::Span<Piece* const> pieces, int64_t bytes, Workspace& workspace) {
  Appender data(bytes, workspace);
  UploadedRows uploaded = {.piece_rows = {0}, .piece_bytes = {0}};
  int32_t count = 0;
  for (const Piece* piece : pieces) {
    const Input& input = piece->input;
    if (input.contiguous()) {
      data.Append(input.data());
      count += static_cast<int32_t>(input.CountRows());
    } else {
      input.ForEachRow([&](std::string_view row) {
        data.Append(row);
        ++count;
      });
    }
    uploaded.piece_rows.push_back(count);
    uploaded.piece_bytes.push_back(data.size());
  }
  uploaded.rows = {data.data(), UploadOffsets(pieces, count, workspace), count, data.size()};
  workspace.Mark(Milestone::kUploaded);
  return uploaded;
}

}  // namespace

UploadedRows UploadRows(absl::Span<Piece* const> pieces, Workspace& workspace) {
  const Input& first = pieces.front()->input;
  int64_t bytes = 0;
  bool alike = true;
  for (const Piece* piece : pieces) {
    bytes += piece->input.bytes();
    alike &= piece->input.form() == first.form() && piece->input.row_bytes() == first.row_bytes();
  }
  if (alike && first.form() == Input::Form::kLines && bytes >= kDeviceSplitBytes) {
    return UploadLines(pieces, bytes, workspace);
  }
  if (alike && first.form() == Input::Form::kFixed) return UploadFixed(pieces, bytes, workspace);
  return UploadAnyForms(pieces, bytes, workspace);
}

}  // namespace warpstring
