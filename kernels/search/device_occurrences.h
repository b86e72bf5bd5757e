#pragma once

#include "kernels/pipeline/device_batch.h"
#include "kernels/search/case_fold.h"
#include "kernels/search/device_hits.h"

namespace warpstring {

// Positions, and the lengths in the automaton, are those of the folded rows, which start at
// unfolder.folded_offsets.
struct DeviceOccurrences {
  DeviceHits hits = {};
  Unfolder unfolder;
};

// FindHits, honouring all of a set's options. It waits once more for each, and leaves the batch's
// rows as they are.
DeviceOccurrences FindOccurrences(const LiteralSet& set, DeviceBatch& batch);

}  // namespace warpstring
