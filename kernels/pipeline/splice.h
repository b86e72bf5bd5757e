#pragma once

// For steps that put new bytes in the place of parts of rows. Edits come in order and do not
// overlap. Their positions are bytes within the row, and a part may be empty.

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/device/portable.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

// What takes a part's place: a text, some number of times. It may lie in the rows themselves.
struct alignas(16) Insert {
  const uint8_t* text;
  int32_t text_bytes;
  int32_t repeats;

  WS_HOST_DEVICE int64_t bytes() const { return int64_t{text_bytes} * repeats; }
};

struct HostEdit {
  int32_t row;
  int32_t start;
  int32_t end;
  Insert insert;
};

// Builds the new rows as edits come, and leaves the old ones as they are until the end.
class HostSplicer {
 public:
  HostSplicer(HostRows& rows, const StepRun& run) : rows_(rows), run_(run) {}

  // False if the piece has no room for them, and so has failed.
  bool Apply(absl::Span<const HostEdit> edits);

  // Replaces the rows by the first `row_count` new ones.
  void Finish(int32_t row_count) &&;

 private:
  bool MakeRoom(int64_t bytes);
  // Gives offsets to the rows up to this one, which start after the edits so far.
  void StartRowsThrough(int32_t row);

  HostRows& rows_;
  const StepRun& run_;
  Column data_;
  std::vector<int32_t> offsets_;
  int32_t read_ = 0;
  int32_t written_ = 0;
};

// Parallel arrays on the device. Rows count from the batch's first.
struct DeviceEdits {
  const int32_t* rows = nullptr;
  const int32_t* starts = nullptr;
  const int32_t* ends = nullptr;
  const Insert* inserts = nullptr;
  int32_t count = 0;
};

// Applies the edits within the room that ClaimRows gives. Waits.
void SpliceRows(DeviceBatch& batch, const DeviceEdits& edits);

}  // namespace warpstring
