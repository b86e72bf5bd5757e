#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/core/operation.h"
#include "kernels/core/workspace.h"
#include "kernels/pipeline/device_rows.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

struct FaultSink;

// The pieces of one batch as one list of rows on the device, on their way through a pipeline.
class DeviceBatch {
 public:
  // Uploads the pieces, and sets each outcome's row_count.
  DeviceBatch(absl::Span<Piece* const> pieces, Workspace& workspace);

  Workspace& workspace() const { return workspace_; }
  absl::Span<Piece* const> pieces() const { return pieces_; }
  const DeviceRows& rows() const { return rows_; }

  // Where each piece starts, and then where the last ends.
  const std::vector<int32_t>& piece_rows() const { return piece_rows_; }
  const std::vector<int32_t>& piece_bytes() const { return piece_bytes_; }

  // Each is built at its first use.
  PieceFinder piece_finder();
  RowFinder row_finder();

  // per_row[r] for each r of piece_rows(). Waits.
  std::vector<int32_t> ReadAtPieces(const int32_t* per_row);

  // For steps. A buffer for the next data, which is never the present one.
  uint8_t* AllocateData(int32_t bytes);
  // Makes the buffer from the last AllocateData the rows' data.
  void CommitData();
  void SetOffsets(const int32_t* offsets, std::vector<int32_t> piece_bytes);
  FaultSink faults();
  int step() const { return step_; }

  // For the pipeline.
  struct Fault {
    int piece;
    int step;
    RowFault fault;  // Its row counts from the piece's first.
  };
  void set_step(int step) { step_ = step; }
  // The lowest bad row of each piece that has one. Waits if any step asked for faults().
  std::vector<Fault> ReadFaults();

  // For stages.
  void ChargePerRow(int64_t bytes) {
    for (Piece* piece : pieces_) piece->Charge(piece->outcome.row_count * bytes);
  }

  // BeginDownload comes after the last kernel; Finish makes the downloads and waits.
  void BeginDownload() { workspace_.Mark(Milestone::kComputed); }
  void Finish();

  // Fills a column of each live piece from an array with one value a row. Finish may overwrite it.
  template <typename T>
  void DownloadPerRowAsync(const T* values, int column) {
    DownloadRangesAsync(values, piece_rows_, column);
  }

  // The same, where piece p owns values [starts[p], starts[p + 1]).
  template <typename T, typename Index>
  void DownloadRangesAsync(const T* values, const std::vector<Index>& starts, int column) {
    downloads_.push_back({.column = column,
                          .values = reinterpret_cast<const char*>(values),
                          .value_bytes = sizeof(T),
                          .starts = {starts.begin(), starts.end()}});
  }

  // Fills a ColumnKind::kOffsets column from the batch's offsets. `starts` holds their values at
  // piece_rows().
  void DownloadOffsetsAsync(const int32_t* offsets, const std::vector<int32_t>& starts, int column);
  // The same for offsets of other items than rows, of which piece p has those from items[p] on.
  void DownloadOffsetsAsync(const int32_t* offsets, const std::vector<int64_t>& items,
                            const std::vector<int32_t>& starts, int column);

 private:
  struct DataBuffer {
    uint8_t* data = nullptr;
    int32_t capacity = 0;
  };

  struct Download {
    int column;
    const char* values;
    int64_t value_bytes;
    std::vector<int64_t> starts;
    std::vector<int32_t> first_offsets;  // For offsets: their values at piece_rows().

    const char* Begin(size_t piece) const { return values + starts[piece] * value_bytes; }
    int64_t Bytes(size_t piece) const { return (starts[piece + 1] - starts[piece]) * value_bytes; }
  };

  // Queues the piece's downloads straight into its area, if it has a place there by now.
  void PlaceAsync(size_t piece);

  absl::Span<Piece* const> pieces_;
  Workspace& workspace_;
  DeviceRows rows_;
  std::vector<int32_t> piece_rows_;
  std::vector<int32_t> piece_bytes_;
  PieceFinder piece_finder_;
  RowFinder row_finder_;
  // Steps write to these two in turn, so a long chain needs no more memory than a short one.
  DataBuffer present_;
  DataBuffer next_;
  uint64_t* faults_ = nullptr;
  int step_ = 0;
  std::vector<Download> downloads_;
};

}  // namespace warpstring
