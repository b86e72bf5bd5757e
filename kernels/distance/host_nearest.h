#pragma once

#include "kernels/core/operation.h"
#include "kernels/distance/candidates.h"
#include "kernels/distance/distance.h"
#include "kernels/pipeline/host_rows.h"

namespace warpstring {

// 16, 32 or 64: the widest vectors that this processor has.
int WidestVectorBytes();

// Appends to the piece's columns, with vectors of 16, 32 or 64 bytes, up to the widest.
void FindNearestOnHost(const HostRows& rows, const Candidates& candidates,
                       const NearestOptions& options, int vector_bytes, Piece& piece);

}  // namespace warpstring
