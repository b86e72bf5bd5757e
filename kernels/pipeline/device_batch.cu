#include <utility>

#include "kernels/core/output_area.h"
#include "kernels/device/launch.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/fault_sink.cuh"
#include "kernels/pipeline/row_index.h"
#include "kernels/pipeline/upload.h"

namespace warpstring {
namespace {

void GatherAsync(const int32_t* values, const int32_t* indexes, int32_t count, int32_t* gathered,
                 Workspace& workspace) {
  ForEachAsync(count, [=] WS_KERNEL(int32_t i) { gathered[i] = values[indexes[i]]; }, workspace);
}

void RaiseAsync(uint32_t* values, int32_t count, uint32_t by, Workspace& workspace) {
  ForEachAsync(count, [=] WS_KERNEL(int32_t i) { values[i] += by; }, workspace);
}

}  // namespace

DeviceBatch::DeviceBatch(absl::Span<Piece* const> pieces, Workspace& workspace)
    : pieces_(pieces), workspace_(workspace) {
  workspace.Mark(Milestone::kStart);
  UploadedRows uploaded = UploadRows(pieces, workspace);
  rows_ = uploaded.rows;
  row_finder_ = uploaded.finder;
  piece_rows_ = std::move(uploaded.piece_rows);
  piece_bytes_ = std::move(uploaded.piece_bytes);
  for (size_t p = 0; p < pieces.size(); ++p) {
    pieces[p]->outcome.row_count = piece_rows_[p + 1] - piece_rows_[p];
  }
}

PieceFinder DeviceBatch::piece_finder() {
  if (piece_finder_.first_rows == nullptr) {
    piece_finder_ = {workspace_.Upload(piece_rows_), static_cast<int32_t>(pieces_.size())};
  }
  return piece_finder_;
}

RowFinder DeviceBatch::row_finder() {
  if (row_finder_.offsets == nullptr) row_finder_ = BuildRowFinderAsync(rows_, workspace_);
  return row_finder_;
}

std::vector<int32_t> DeviceBatch::ReadAtPieces(const int32_t* per_row) {
  const auto count = static_cast<int32_t>(piece_rows_.size());
  auto* gathered = workspace_.Allocate<int32_t>(count);
  GatherAsync(per_row, piece_finder().first_rows, count, gathered, workspace_);
  return workspace_.Read(gathered, 0, count);
}

uint8_t* DeviceBatch::AllocateData(int32_t bytes) {
  if (next_.data == nullptr || next_.capacity < bytes) {
    next_ = {workspace_.Allocate<uint8_t>(bytes), bytes};
  }
  return next_.data;
}

void DeviceBatch::CommitData() {
  std::swap(present_, next_);
  rows_.data = present_.data;
}

void DeviceBatch::SetOffsets(const int32_t* offsets, std::vector<int32_t> piece_bytes) {
  piece_bytes_ = std::move(piece_bytes);
  rows_.offsets = offsets;
  rows_.bytes = piece_bytes_.back();
  row_finder_ = {};
}

FaultSink DeviceBatch::faults() {
  if (faults_ == nullptr) faults_ = workspace_.AllocateFilled<uint64_t>(std::ssize(pieces_), 0xff);
  return {faults_, piece_finder(), static_cast<uint32_t>(step_)};
}

std::vector<DeviceBatch::Fault> DeviceBatch::ReadFaults() {
  std::vector<Fault> found;
  if (faults_ == nullptr) return found;
  const std::vector<uint64_t> lowest = workspace_.Read(faults_, 0, std::ssize(pieces_));
  for (int p = 0; p < std::ssize(pieces_) && workspace_.ok(); ++p) {
    if (lowest[p] == FaultSink::kNone) continue;
    found.push_back({.piece = p,
                     .step = static_cast<int>(static_cast<uint32_t>(lowest[p]) >> 8),
                     .fault = {.row = static_cast<int32_t>(lowest[p] >> 32) - piece_rows_[p],
                               .cause = static_cast<uint8_t>(lowest[p])}});
  }
  return found;
}

void DeviceBatch::DownloadOffsetsAsync(const int32_t* offsets, const std::vector<int32_t>& starts,
                                       int column) {
  DownloadOffsetsAsync(offsets, {piece_rows_.begin(), piece_rows_.end()}, starts, column);
}

void DeviceBatch::DownloadOffsetsAsync(const int32_t* offsets, const std::vector<int64_t>& items,
                                       const std::vector<int32_t>& starts, int column) {
  if (!workspace_.ok()) return;
  // Neighbours share an offset. Leaving out each piece's first gives ranges that do not overlap.
  DownloadRangesAsync(offsets + 1, items, column);
  downloads_.back().first_offsets = starts;
}

void DeviceBatch::PlaceAsync(size_t p) {
  Piece& piece = *pieces_[p];
  const absl::Span<const ColumnKind> layout = piece.area->layout();
  OutputArea::Parts parts(layout.size());
  for (size_t c = 0; c < layout.size(); ++c) {
    if (layout[c] == ColumnKind::kRowNumbers) parts[c].advance = piece.outcome.row_count;
  }
  for (const Download& download : downloads_) {
    const std::vector<int32_t>& offsets = download.first_offsets;
    parts[download.column].bytes = download.Bytes(p);
    if (!offsets.empty()) parts[download.column].advance = offsets[p + 1] - offsets[p];
  }
  const std::optional<OutputArea::Places> places = piece.area->Claim(piece.index, parts);
  if (!places) return;
  piece.outcome.placed_bytes = 0;
  for (const Download& download : downloads_) {
    auto [target, raise] = (*places)[download.column];
    if (!download.first_offsets.empty()) raise -= download.first_offsets[p];
    if (raise != 0) {
      RaiseAsync(reinterpret_cast<uint32_t*>(const_cast<char*>(download.Begin(p))),
                 static_cast<int32_t>(download.Bytes(p) / sizeof(uint32_t)), raise, workspace_);
    }
    workspace_.DownloadPinnedAsync(target, download.Begin(p), download.Bytes(p));
    *piece.outcome.placed_bytes += download.Bytes(p);
  }
}

void DeviceBatch::Finish() {
  std::vector<size_t> staged;
  for (size_t p = 0; p < pieces_.size() && workspace_.ok(); ++p) {
    if (!pieces_[p]->live()) continue;
    if (pieces_[p]->area != nullptr) PlaceAsync(p);
    if (!pieces_[p]->outcome.placed_bytes) staged.push_back(p);
  }
  // Column by column, so that the ranges of neighbours join into one copy.
  for (const Download& download : downloads_) {
    for (const size_t p : staged) {
      Column& column = pieces_[p]->outcome.columns[download.column];
      if (!download.first_offsets.empty()) AppendValue(column, download.first_offsets[p]);
      workspace_.DownloadAsync(download.Begin(p), 0, download.Bytes(p), column);
    }
  }
  workspace_.Mark(Milestone::kDownloaded);
  workspace_.Wait();
  for (const Download& download : downloads_) {
    if (download.first_offsets.empty()) continue;
    for (const size_t p : staged) {
      const int32_t first = download.first_offsets[p];
      if (first == 0) continue;
      Column& column = pieces_[p]->outcome.columns[download.column];
      for (int32_t& offset : MutableValues<int32_t>(column)) offset -= first;
    }
  }
}

}  // namespace warpstring
