// Chooses the leftmost matches among the hits.
//
// Each hit points to the first one that starts after its match ends, and the matches are the path
// from hit 0. Walking it is serial: with `aa` on a long row of `a`, every choice depends on all
// those before. So hits are grouped into tiles of 16, 256, 4096... Going up, each level notes where
// a path that enters a tile leaves it. Going down, each tile is told where the true path enters,
// and tells its parts. No thread takes more than 16 steps, whatever the text.

#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/search/device_hits.h"

namespace warpstring {
namespace {

constexpr int kFanShift = TileSize(4, 2);

struct Level {
  int shift;  // A tile has 2^shift hits.
  // A hit points no further than a literal is long, so a path enters a tile among its first few.
  int32_t entrances;
  int32_t* exits;  // By tile and entrance.

  WS_HOST_DEVICE int32_t Tiles(int32_t hits) const { return ((hits - 1) >> shift) + 1; }

  WS_DEVICE int32_t End(int32_t tile, int32_t hits) const {
    return static_cast<int32_t>(Min<int64_t>(int64_t{tile + 1} << shift, hits));
  }

  WS_DEVICE int32_t ExitFrom(int32_t hit) const {
    return exits[(hit >> shift) * entrances + (hit & ((1 << shift) - 1))];
  }
};

// Level 0, whose tiles are single hits.
Level LinkHitsAsync(const DeviceHits& hits, Workspace& workspace) {
  auto* next = workspace.Allocate<int32_t>(hits.count);
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        const auto length =
            static_cast<int32_t>(hits.automaton.terminals[hits.terminals[hit]].best_length);
        next[hit] = FirstNotBelow(hits.positions, hit + 1, Min(hit + length, hits.count),
                                  hits.positions[hit] + length);
      },
      workspace);
  return {0, 1, next};
}

Level GoUpAsync(const Level& below, int32_t hits, int32_t max_length, Workspace& workspace) {
  Level level = {below.shift + kFanShift, Min(1 << (below.shift + kFanShift), max_length), nullptr};
  const int32_t count = level.Tiles(hits) * level.entrances;
  level.exits = workspace.Allocate<int32_t>(count);
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t index) {
        const int32_t tile = index / level.entrances;
        const int32_t end = level.End(tile, hits);
        int32_t hit = (tile << level.shift) + index % level.entrances;
        while (hit < end) hit = below.ExitFrom(hit);
        level.exits[index] = hit;
      },
      workspace);
  return level;
}

// From the first hit on the path in or after each tile of the level above, which is null for the
// one tile at the top, to the same for `level`. Calls note(tile, hit) with each.
template <typename Note>
void GoDownAsync(const int32_t* entries_above, const Level& level, int32_t hits, const Note& note,
                 Workspace& workspace) {
  const int32_t tiles = level.Tiles(hits);
  ForEachAsync(
      DivideUp(tiles, 1 << kFanShift),
      [=] WS_KERNEL(int32_t parent) {
        int32_t hit = entries_above != nullptr ? entries_above[parent] : 0;
        const int32_t end = Min((parent + 1) << kFanShift, tiles);
        for (int32_t tile = parent << kFanShift; tile < end; ++tile) {
          note(tile, hit);
          if (hit < level.End(tile, hits)) hit = level.ExitFrom(hit);
        }
      },
      workspace);
}

struct NoteEntry {
  int32_t* entries;
  WS_DEVICE void operator()(int32_t tile, int32_t hit) const { entries[tile] = hit; }
};

struct NoteChosen {
  int64_t* chosen;
  WS_DEVICE void operator()(int32_t tile, int32_t hit) const { chosen[tile] = tile == hit ? 1 : 0; }
};

void ChooseLeftmostAsync(const DeviceHits& hits, int32_t max_length, int64_t* chosen,
                         Workspace& workspace) {
  std::vector<Level> levels = {LinkHitsAsync(hits, workspace)};
  while (levels.back().Tiles(hits.count) > 1 << kFanShift) {
    levels.push_back(GoUpAsync(levels.back(), hits.count, max_length, workspace));
  }
  const int32_t* entries_above = nullptr;
  for (; levels.size() > 1; levels.pop_back()) {
    auto* entries = workspace.Allocate<int32_t>(levels.back().Tiles(hits.count));
    GoDownAsync(entries_above, levels.back(), hits.count, NoteEntry{entries}, workspace);
    entries_above = entries;
  }
  GoDownAsync(entries_above, levels.back(), hits.count, NoteChosen{chosen}, workspace);
}

}  // namespace

const int64_t* CountMatchesAsync(const DeviceHits& hits, int32_t max_length, Workspace& workspace) {
  auto* matches = workspace.Allocate<int64_t>(hits.count + 1);
  if (hits.automaton.backwards) {
    ChooseLeftmostAsync(hits, max_length, matches, workspace);
  } else {
    ForEachAsync(
        hits.count,
        [=] WS_KERNEL(int32_t hit) {
          matches[hit] = hits.automaton.MatchCount(hits.terminals[hit]);
        },
        workspace);
  }
  PrefixSumAsync(matches, hits.count, workspace);
  return matches;
}

}  // namespace warpstring
