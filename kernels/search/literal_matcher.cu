#include "kernels/device/launch.cuh"
#include "kernels/search/device_occurrences.h"
#include "kernels/search/literal_matcher.h"

namespace warpstring {
namespace {

DeviceMatches ChooseMatches(const DeviceHits& hits, const Unfolder& unfolder, int32_t max_length,
                            Workspace& workspace) {
  const int64_t* before = CountMatchesAsync(hits, max_length, workspace);
  const auto count = static_cast<int32_t>(workspace.ReadOne(before, hits.count));
  const DeviceMatches matches = {
      workspace.Allocate<int32_t>(count), workspace.Allocate<uint32_t>(count),
      workspace.Allocate<int32_t>(count), workspace.Allocate<int32_t>(count), count};
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        const int64_t match = before[hit];
        if (before[hit + 1] == match) return;
        const int32_t row = hits.rows[hit];
        const Terminal& terminal = hits.automaton.terminals[hits.terminals[hit]];
        int32_t start = hits.positions[hit] - unfolder.folded_offsets[row];
        int32_t end = start + static_cast<int32_t>(terminal.best_length);
        unfolder.Unfold(row, start);
        unfolder.Unfold(row, end);
        matches.rows[match] = row;
        matches.ids[match] = terminal.best_id;
        matches.starts[match] = start;
        matches.ends[match] = end;
      },
      workspace);
  return matches;
}

}  // namespace

DeviceMatches LiteralMatcher::FindCuda(DeviceBatch& batch, int32_t /*groups*/) const {
  const DeviceOccurrences found = FindOccurrences(*set_, batch);
  if (found.hits.count == 0) return {};
  return ChooseMatches(found.hits, found.unfolder, set_->max_length(), batch.workspace());
}

}  // namespace warpstring
