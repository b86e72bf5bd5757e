#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/search/device_hits.h"
#include "kernels/search/device_scan.h"

namespace warpstring {
namespace {

// Long chunks waste less on warming up, and short ones give a small batch more threads.
constexpr int32_t kMaxChunkGroups = TileSize(8, 2);
constexpr int32_t kWantedThreads = TileSize(128 << 10, 4);

const uint32_t* MarkRowEdgesAsync(const DeviceRows& rows, bool backwards, Workspace& workspace) {
  auto* edges = workspace.AllocateFilled<uint32_t>(DivideUp(rows.bytes, kGroupBytes), 0);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        if (rows.Size(row) == 0) return;
        const uint32_t at = backwards ? rows.offsets[row + 1] - 1 : rows.offsets[row];
        AtomicOr(edges + at / kGroupBytes, 1U << (at % kGroupBytes));
      },
      workspace);
  return edges;
}

template <bool kBackwards, bool kAllDense>
void ScanWithAsync(const Automaton& automaton, const ByteTable& byte_classes, const ScanText& text,
                   const Chunks& chunks, const Findings& found, Workspace& workspace) {
  ForEachWithTableAsync<1>(
      chunks.count, byte_classes,
      [=] WS_KERNEL(int32_t chunk, const ByteTable& classes) {
        const int32_t own_begin = chunk * chunks.groups_each;
        const int32_t own_end = Min(own_begin + chunks.groups_each, chunks.groups);
        const int32_t begin = kBackwards ? own_begin : Max(own_begin - chunks.warm_up_groups, 0);
        const int32_t end =
            kBackwards ? Min(own_end + chunks.warm_up_groups, chunks.groups) : own_end;
        uint32_t state = Automaton::kRoot;
        int32_t count = 0;
        for (int32_t turn = 0; turn < end - begin; ++turn) {
          const int32_t group = kBackwards ? end - 1 - turn : begin + turn;
          const Vector halves[2] = {LoadAligned<Vector>(text.data, 2 * group),
                                    LoadAligned<Vector>(text.data, 2 * group + 1)};
          const uint32_t entered = text.edges[group];
          const bool own = group >= own_begin && group < own_end;
          const int32_t left = text.bytes - group * kGroupBytes;
          const uint32_t wanted = !own ? 0 : left < kGroupBytes ? (1U << left) - 1 : ~0U;
          uint32_t mask = 0;
          WS_UNROLL
          for (int step = 0; step < kGroupBytes; ++step) {
            const int i = kBackwards ? kGroupBytes - 1 - step : step;
            if ((entered >> i & 1) != 0) state = Automaton::kRoot;
            const uint32_t byte = halves[i / Vector::kBytes].Byte(i % Vector::kBytes);
            state = automaton.Next<kAllDense>(state, classes.values[byte]);
            if ((state & Automaton::kHit) != 0 && (wanted >> i & 1) != 0) {
              mask |= 1U << i;
              found.states[chunks.Slot(chunk, count++)] = state;
            }
          }
          if (own) found.masks[chunks.Slot(chunk, group - own_begin)] = mask;
        }
        found.counts[chunk] = count;
      },
      workspace);
}

}  // namespace

Chunks PlanChunks(int32_t bytes, int32_t max_length) {
  const int32_t groups = DivideUp(bytes, kGroupBytes);
  const int32_t warm_up = DivideUp(Max(max_length - 1, 0), kGroupBytes);
  const int32_t each = Max(Clamp(groups / kWantedThreads, 1, kMaxChunkGroups), warm_up);
  return {DivideUp(groups, each), groups, each, warm_up};
}

void ScanAsync(const LiteralSet& set, const Automaton& automaton, const ScanText& text,
               const Chunks& chunks, const Findings& found, Workspace& workspace) {
  const auto scan =
      automaton.backwards
          ? (set.all_dense() ? ScanWithAsync<true, true> : ScanWithAsync<true, false>)
          : (set.all_dense() ? ScanWithAsync<false, true> : ScanWithAsync<false, false>);
  scan(automaton, set.classes(), text, chunks, found, workspace);
}

DeviceHits FindHits(const LiteralSet& set, const Automaton& automaton, DeviceBatch& batch) {
  return FindHits(set, automaton, batch.rows(), batch.row_finder(), batch.workspace());
}

DeviceHits FindHits(const LiteralSet& set, const Automaton& automaton, const DeviceRows& rows,
                    const RowFinder& finder, Workspace& workspace) {
  const Chunks chunks = PlanChunks(rows.bytes, set.max_length());
  const int64_t groups = chunks.padded_groups();
  const Findings found = {workspace.Allocate<uint32_t>(groups),
                          workspace.Allocate<uint32_t>(groups * kGroupBytes),
                          workspace.Allocate<int32_t>(chunks.count + 1)};
  const uint32_t* edges = MarkRowEdgesAsync(rows, automaton.backwards, workspace);
  ScanAsync(set, automaton, {rows.data, rows.bytes, edges}, chunks, found, workspace);
  PrefixSumAsync(found.counts, chunks.count, workspace);
  const int32_t count = workspace.ReadOne(found.counts, chunks.count);

  auto* positions = workspace.Allocate<int32_t>(count);
  auto* hit_rows = workspace.Allocate<int32_t>(count);
  auto* terminals = workspace.Allocate<uint32_t>(count);
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t hit) {
        const int32_t chunk = LastNotAbove(found.counts, 0, chunks.count - 1, hit);
        int32_t rank = hit - found.counts[chunk];
        const int32_t scanned = automaton.backwards ? found.counts[chunk + 1] - 1 - hit : rank;
        terminals[hit] = automaton.TerminalOf(found.states[chunks.Slot(chunk, scanned)]);

        int32_t group = 0;
        uint32_t mask = found.masks[chunks.Slot(chunk, 0)];
        for (; rank >= CountOnes(mask); mask = found.masks[chunks.Slot(chunk, ++group)]) {
          rank -= CountOnes(mask);
        }
        for (; rank > 0; --rank) mask &= mask - 1;
        const int32_t position =
            (chunk * chunks.groups_each + group) * kGroupBytes + LowestOne(mask);
        positions[hit] = position;
        hit_rows[hit] = finder.RowAt(position);
      },
      workspace);
  return {automaton, positions, hit_rows, terminals, count};
}

}  // namespace warpstring
