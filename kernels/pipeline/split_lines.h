#pragma once

#include <cstdint>
#include <vector>

#include "kernels/core/workspace.h"
#include "kernels/pipeline/upload.h"

namespace warpstring {

// Turns text on the device into rows without their endings. Piece p is the bytes from starts[p] to
// starts[p + 1], and ends in LF unless it is empty. Waits once, for the number of rows.
UploadedRows SplitLines(const uint8_t* text, const std::vector<int32_t>& starts,
                        Workspace& workspace);

}  // namespace warpstring
