#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/core/operation.h"
#include "kernels/core/workspace.h"
#include "kernels/pipeline/device_rows.h"

namespace warpstring {

struct UploadedRows {
  DeviceRows rows;
  RowFinder finder;  // Empty unless the upload needed one itself.
  // Where each piece starts, and then where the last ends.
  std::vector<int32_t> piece_rows;
  std::vector<int32_t> piece_bytes;
};

// Brings pieces of any forms into the one layout that kernels read. Marks Milestone::kUploaded.
UploadedRows UploadRows(absl::Span<Piece* const> pieces, Workspace& workspace);

}  // namespace warpstring
