#pragma once

#include <cstdint>
#include <vector>

#include "kernels/pipeline/device_batch.h"
#include "kernels/search/literal_set.h"

namespace warpstring {

// The hits of a whole batch, in order, on the device.
struct DeviceHits {
  Automaton automaton;
  const int32_t* positions;  // Within the batch's data.
  const int32_t* rows;
  const uint32_t* terminals;
  int32_t count;
};

// Waits once, for the count.
DeviceHits FindHits(const LiteralSet& set, const Automaton& automaton, DeviceBatch& batch);
// The same in rows that are not the batch's own.
DeviceHits FindHits(const LiteralSet& set, const Automaton& automaton, const DeviceRows& rows,
                    const RowFinder& finder, Workspace& workspace);

// How many matches the hits before each hit give under the set's match kind, and then the total.
const int64_t* CountMatchesAsync(const DeviceHits& hits, int32_t max_length, Workspace& workspace);

// Report::kRowPatterns and Report::kPatternCounts, which sort. They finish the batch.
void ReportRowPatterns(const LiteralSet& set, const DeviceHits& hits, DeviceBatch& batch);
void ReportPatternCounts(const LiteralSet& set, const DeviceHits& hits, DeviceBatch& batch);

// The end of Report::kPatternCounts, for regexes too. Piece p has the entries from starts[p] on.
void FinishPatternCounts(const uint32_t* ids, const int64_t* counts,
                         const std::vector<int64_t>& starts, DeviceBatch& batch);

}  // namespace warpstring
