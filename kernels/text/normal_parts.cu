#include <bit>

#include "kernels/device/primitives.h"
#include "kernels/device/sort.h"
#include "kernels/text/device_characters.cuh"
#include "kernels/text/normal_parts.h"

namespace warpstring {
namespace {

// The marks of a run up to this long find their places by comparing themselves with all the others.
// Unicode's stream-safe text has at most 30.
constexpr int32_t kShortMarkRun = TileSize(32, 4);

// No part has these bits.
constexpr uint32_t kUnsortedMark = ~0U;

// The parts that one thread looks at while composing. A run of marks takes under 64.
constexpr int32_t kMostComposeSteps = 256;

// Where a mark belongs once its run is sorted, or -1 if the run is long.
WS_DEVICE int32_t PlaceInShortRun(const NormalPart* parts, int32_t count, int32_t index) {
  const uint32_t own_class = parts[index].combining_class();
  int32_t place = index;
  int32_t length = 1;
  for (int32_t i = index - 1; length <= kShortMarkRun && parts[i].is_mark(); --i, ++length) {
    if (parts[i].combining_class() > own_class) --place;
  }
  for (int32_t i = index + 1; length <= kShortMarkRun && i < count && parts[i].is_mark();
       ++i, ++length) {
    if (parts[i].combining_class() < own_class) ++place;
  }
  return length <= kShortMarkRun ? place : -1;
}

// Fills the places that hold kUnsortedMark, with one radix sort for all long runs. Waits.
void SortLongRuns(const NormalPart* parts, SortedParts& sorted, Workspace& workspace) {
  NormalPart* out = sorted.parts;
  const int32_t count = sorted.count;
  auto* ranks = workspace.Allocate<int32_t>(count + 1);
  ForEachAsync(
      count, [=] WS_KERNEL(int32_t i) { ranks[i] = out[i].bits == kUnsortedMark; }, workspace);
  PrefixSumAsync(ranks, count, workspace);

  const int32_t marks = workspace.ReadOne(ranks, count);
  const Tally from = AllocateTally(marks, workspace);
  const Tally to = AllocateTally(marks, workspace);
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t i) {
        const int32_t rank = ranks[i];
        if (ranks[i + 1] == rank) return;
        // The number of other parts before it is the same throughout a run, and rises between runs.
        from.keys[rank] = static_cast<uint64_t>(i - rank) << 8 | parts[i].combining_class();
        from.counts[rank] = parts[i].bits;
      },
      workspace);
  const auto run_bits = static_cast<int>(std::bit_width(static_cast<uint32_t>(count - marks)));
  StableSortAsync(from, to, 8 + run_bits, workspace);
  ForEachAsync(
      marks,
      [=] WS_KERNEL(int32_t rank) {
        out[rank + (to.keys[rank] >> 8)] = {static_cast<uint32_t>(to.counts[rank])};
      },
      workspace);
  sorted.long_ranks = ranks;
  sorted.long_keys = to.keys;
}

// Whether nothing from this part on can compose with anything before it.
WS_DEVICE bool StartsChain(const SortedParts& sorted, CompositionTable table, int32_t index) {
  const NormalPart part = sorted.parts[index];
  if (part.is_mark()) return false;
  return !part.joins_back() || !table.MayJoin(sorted.parts[index - 1].rune(), part.rune());
}

// The first part after a mark that is not of its run and class.
WS_DEVICE int32_t EndOfClass(const SortedParts& sorted, int32_t index) {
  if (const int32_t* ranks = sorted.long_ranks;
      ranks != nullptr && ranks[index + 1] > ranks[index]) {
    const int32_t rank = ranks[index];
    const uint64_t* keys = sorted.long_keys;
    return index + (FirstNotBelow(keys, rank, ranks[sorted.count], keys[rank] + 1) - rank);
  }
  const uint32_t own_class = sorted.parts[index].combining_class();
  while (index < sorted.count && sorted.parts[index].combining_class() == own_class) ++index;
  return index;
}

// A mark that stays blocks the others of its class, so a thread visits few of even the longest run.
WS_DEVICE void ComposeChain(const SortedParts& sorted, CompositionTable table, int32_t first,
                            uint32_t* changes) {
  int32_t starter_index = first;
  uint32_t starter = sorted.parts[first].rune();
  bool adjacent = true;
  int32_t steps = 0;
  for (int32_t i = first + 1; i < sorted.count && !StartsChain(sorted, table, i);) {
    if (++steps > kMostComposeSteps) {
      changes[first] = kUnfinishedChain;
      return;
    }
    const NormalPart part = sorted.parts[i];
    const bool reaches = part.joins_back() && (adjacent || part.is_mark());
    if (const uint32_t composite = reaches ? table.Compose(starter, part.rune()) : 0) {
      changes[starter_index] = starter = composite;
      changes[i++] = NormalPart::kNothing;
    } else if (part.is_mark()) {
      adjacent = false;
      i = EndOfClass(sorted, i);
    } else {
      adjacent = true;
      starter = part.rune();
      starter_index = i++;
    }
  }
}

}  // namespace

SortedParts SortMarks(const NormalPart* parts, int32_t count, Workspace& workspace) {
  auto* out = workspace.Allocate<NormalPart>(count);
  auto* any_long = workspace.AllocateFilled<uint32_t>(1, 0);
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t i) {
        const int32_t place = parts[i].is_mark() ? PlaceInShortRun(parts, count, i) : i;
        if (place >= 0) {
          out[place] = parts[i];
        } else {
          out[i] = {kUnsortedMark};
          RaiseFlag(any_long);
        }
      },
      workspace);
  SortedParts sorted = {out, count};
  if (workspace.ReadOne(any_long, 0) != 0) SortLongRuns(parts, sorted, workspace);
  return sorted;
}

const uint32_t* ComposeAsync(const SortedParts& sorted, CompositionTable table,
                             Workspace& workspace) {
  auto* changes = workspace.AllocateFilled<uint32_t>(sorted.count, 0);
  ForEachAsync(
      sorted.count,
      [=] WS_KERNEL(int32_t i) {
        if (StartsChain(sorted, table, i)) ComposeChain(sorted, table, i, changes);
      },
      workspace);
  return changes;
}

}  // namespace warpstring
