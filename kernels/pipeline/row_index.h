#pragma once

#include "kernels/core/workspace.h"
#include "kernels/pipeline/device_rows.h"

namespace warpstring {

// Reads only the rows' offsets, so the data may come later.
RowFinder BuildRowFinderAsync(const DeviceRows& rows, Workspace& workspace);

}  // namespace warpstring
