#include <string_view>
#include <utility>
#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/pipeline/split_lines.h"
#include "kernels/pipeline/upload.h"

namespace warpstring {
namespace {

// Below this the host finds lines sooner than the device's five launches and one wait.
constexpr int64_t kDeviceSplitBytes = TileSize(64 << 10, 24);

// Below this, staging bytes with their neighbours beats a copy of their own.
constexpr int64_t kDirectCopyBytes = TileSize(32 << 10, 4);

// Fills one device buffer from its start.
class Appender {
 public:
  Appender(int64_t capacity, Workspace& workspace)
      : data_(workspace.Allocate<uint8_t>(capacity)), workspace_(workspace) {}

  void Append(std::string_view bytes, bool pinned = false) {
    const int64_t start = std::exchange(size_, size_ + std::ssize(bytes));
    if (!workspace_.ok()) return;
    if (pinned && std::ssize(bytes) >= kDirectCopyBytes) {
      workspace_.UploadPinnedAsync(data_ + start, bytes.data(), std::ssize(bytes));
    } else {
      workspace_.UploadTo(data_ + start, bytes.data(), std::ssize(bytes));
    }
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
    if (!data.empty()) {
      // The last byte is read once, so that the piece ends its last row whatever its owner writes.
      // A bare LF would turn a final CR, which is data, into part of the ending.
      const char ending[] = {*static_cast<const volatile char*>(&data.back()), '\r', '\n'};
      text.Append(data.substr(0, data.size() - 1), piece->pinned);
      text.Append({ending, ending[0] == '\n' ? 1 : sizeof(ending)});
    }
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
    data.Append(piece->input.data(), piece->pinned);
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

UploadedRows UploadAnyForms(absl::Span<Piece* const> pieces, int64_t bytes, Workspace& workspace) {
  Appender data(bytes, workspace);
  UploadedRows uploaded = {.piece_rows = {0}, .piece_bytes = {0}};
  std::vector<int32_t> offsets = {0};
  for (const Piece* piece : pieces) {
    const bool contiguous = piece->input.contiguous();
    int32_t end = data.size();
    if (contiguous) data.Append(piece->input.data(), piece->pinned);
    piece->input.ForEachRow([&](std::string_view row) {
      if (!contiguous) data.Append(row);
      offsets.push_back(end += static_cast<int32_t>(row.size()));
    });
    uploaded.piece_rows.push_back(static_cast<int32_t>(offsets.size()) - 1);
    uploaded.piece_bytes.push_back(data.size());
  }
  uploaded.rows = {data.data(), workspace.Upload(offsets), uploaded.piece_rows.back(), data.size()};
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
