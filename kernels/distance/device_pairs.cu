// A pair's matrix is cut into tiles, each one word of the pattern high. A tile needs only the edges
// of those above it and to its left, so one launch does a diagonal of tiles of every pair.

#include <utility>
#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/distance/device_pairs.h"
#include "kernels/distance/myers.h"

namespace warpstring {
namespace {

constexpr int32_t kTileRows = 64;
constexpr int32_t kTileColumns = TileSize(256, 96);
constexpr int32_t kColumnsPerEdgeWord = 32;  // Their deltas up, and then their deltas down.
constexpr int32_t kBottomEdgeWords = kTileColumns / kColumnsPerEdgeWord;
constexpr int32_t kRightEdgeWords = 2;

// These two keep a launch to about a million tiles, which is 1 to 3 ms on an H100.
constexpr int32_t kMostPairsAtOnce = TileSize(1 << 18, 50);
constexpr int64_t kMostEdgeWords = TileSize(1 << 23, 60);
constexpr int32_t kLaunchesBetweenWaits = TileSize(32, 3);

enum PairFact : uint8_t {
  kDiagonalsInverted,
  kWindowEnd,
  kWindowThreads,
  kWindowEdges,
  kPairFacts
};

struct PairTile {
  const uint32_t* pattern;
  int32_t rows;
  const uint32_t* text;
  int32_t columns;
  uint64_t* edge;  // The horizontal deltas, which it replaces. Unused by a lone row of tiles.
  bool at_top;
  bool at_bottom;
};

// A thread has no room for a match table. It holds the pattern as one word for each bit of its
// symbols, and a symbol occurs where all of those agree with it.
template <int kPlanes>
WS_DEVICE void CrossTileInPlanes(const PairTile& tile, Deltas<uint64_t>& column) {
  uint64_t planes[kPlanes] = {};
  for (int32_t row = tile.rows - 1; row >= 0; --row) {
    const uint32_t symbol = tile.pattern[row];
    WS_UNROLL
    for (int bit = 0; bit < kPlanes; ++bit) planes[bit] = planes[bit] << 1 | (symbol >> bit & 1);
  }
  for (int32_t first = 0; first < tile.columns; first += kColumnsPerEdgeWord) {
    const uint64_t above = tile.at_top ? ~0U : tile.edge[first / kColumnsPerEdgeWord];
    Deltas<uint32_t> below = {0, 0};
    const int32_t count = Min(tile.columns - first, kColumnsPerEdgeWord);
    for (int32_t i = 0; i < count; ++i) {
      const uint32_t symbol = tile.text[first + i];
      uint64_t differs = symbol >> kPlanes != 0 ? ~uint64_t{0} : 0;
      WS_UNROLL
      for (int bit = 0; bit < kPlanes; ++bit) {
        const auto spread = static_cast<uint32_t>(static_cast<int32_t>(symbol << (31 - bit)) >> 31);
        differs |= planes[bit] ^ (uint64_t{spread} << 32 | spread);
      }
      Deltas<uint64_t> carry = {static_cast<uint32_t>(above) >> i & 1,
                                static_cast<uint32_t>(above >> 32) >> i & 1};
      AdvanceColumn<kTileRows>(~differs, column, carry);
      below.up |= static_cast<uint32_t>(carry.up) << i;
      below.down |= static_cast<uint32_t>(carry.down) << i;
    }
    if (!tile.at_bottom) {
      tile.edge[first / kColumnsPerEdgeWord] = uint64_t{below.down} << 32 | below.up;
    }
  }
}

// Takes the column at the tile's left to its right, and returns how much it rises there.
WS_DEVICE int32_t CrossTile(const PairTile& tile, Deltas<uint64_t>& column) {
  uint32_t bits = 0;
  for (int32_t row = 0; row < tile.rows; ++row) bits |= tile.pattern[row];
  if (bits < 128) {
    CrossTileInPlanes<7>(tile, column);
  } else {
    CrossTileInPlanes<21>(tile, column);
  }
  return RiseOf(column, LowOnes<uint64_t>(tile.rows));
}

struct TileGrid {
  WS_DEVICE explicit TileGrid(const SymbolPair& of)
      : pair(of),
        height(DivideUp(of.pattern_size, kTileRows)),
        width(DivideUp(of.text_size, kTileColumns)) {}

  WS_DEVICE bool for_one_thread() const { return height == 0 || width == 1; }

  // The right edge of each row of tiles, and then the bottom edge of each column.
  WS_DEVICE int64_t EdgeWords() const {
    return height * kRightEdgeWords + (height > 1 ? width * kBottomEdgeWords : 0);
  }

  WS_DEVICE PairTile At(int32_t down, int32_t across, uint64_t* edge) const {
    return {pair.pattern + down * kTileRows,
            Min(pair.pattern_size - down * kTileRows, kTileRows),
            pair.text + across * kTileColumns,
            Min(pair.text_size - across * kTileColumns, kTileColumns),
            edge,
            down == 0,
            down == height - 1};
  }

  SymbolPair pair;
  int32_t height;
  int32_t width;
};

WS_DEVICE uint32_t MeasureInOneThread(const TileGrid& grid) {
  uint64_t edge[kBottomEdgeWords] = {};
  int32_t distance = grid.pair.text_size;
  for (int32_t down = 0; down < grid.height; ++down) {
    Deltas<uint64_t> column = {~uint64_t{0}, 0};
    distance += CrossTile(grid.At(down, 0, edge), column);
  }
  return distance;
}

// No two tiles of a diagonal share an edge, and only one of them is at the right.
WS_DEVICE void MeasureTile(const TileGrid& grid, int32_t diagonal, int32_t place, uint64_t* edges,
                           uint32_t& distance) {
  const int32_t down = Max(diagonal - grid.width + 1, 0) + place;
  const int32_t across = diagonal - down;
  if (down >= grid.height || across < 0) return;
  uint64_t* side = edges + down * kRightEdgeWords;
  uint64_t* bottom = grid.height == 1
                         ? nullptr
                         : edges + grid.height * kRightEdgeWords + across * kBottomEdgeWords;
  Deltas<uint64_t> column = {~uint64_t{0}, 0};
  if (across > 0) column = {side[0], side[1]};
  const int32_t rise = CrossTile(grid.At(down, across, bottom), column);
  side[0] = column.up;
  side[1] = column.down;
  if (across == grid.width - 1) distance += rise;
}

struct PairList {
  const SymbolPair* pairs;
  int32_t count;
  int64_t* threads;
  int64_t* edges;
  uint64_t* facts;
  uint32_t* distances;
};

// Finishes the small pairs, and notes what the others need.
void StartPairsAsync(const PairList& list, Workspace& workspace) {
  ForEachAsync(
      1, [=] WS_KERNEL(int32_t) { list.facts[kDiagonalsInverted] = ~uint64_t{0}; }, workspace);
  ForEachAsync(
      list.count,
      [=] WS_KERNEL(int32_t index) {
        const TileGrid grid(list.pairs[index]);
        const bool small = grid.for_one_thread();
        list.threads[index] = small ? 0 : Min(grid.height, grid.width);
        list.edges[index] = small ? 0 : grid.EdgeWords();
        list.distances[index] = small ? MeasureInOneThread(grid) : grid.pair.text_size;
        if (small) return;
        AtomicMin(list.facts + kDiagonalsInverted,
                  ~static_cast<uint64_t>(grid.height + grid.width - 1));
      },
      workspace);
}

// The pairs from `first` on whose edges fit at once; at least one.
void FindWindowAsync(const PairList& list, int32_t first, Workspace& workspace) {
  ForEachAsync(
      1,
      [=] WS_KERNEL(int32_t) {
        const int32_t end =
            LastNotAbove(list.edges, first + 1, list.count, list.edges[first] + kMostEdgeWords);
        list.facts[kWindowEnd] = end;
        list.facts[kWindowThreads] = list.threads[end] - list.threads[first];
        list.facts[kWindowEdges] = list.edges[end] - list.edges[first];
      },
      workspace);
}

void MeasureDiagonalAsync(const PairList& list, int32_t first, int32_t end, int32_t threads,
                          int32_t diagonal, uint64_t* edge_words, Workspace& workspace) {
  ForEachAsync(
      threads,
      [=] WS_KERNEL(int32_t index) {
        const int64_t thread = list.threads[first] + index;
        const int32_t pair = LastNotAbove(list.threads, first, end - 1, thread);
        MeasureTile(TileGrid(list.pairs[pair]), diagonal,
                    static_cast<int32_t>(thread - list.threads[pair]),
                    edge_words + (list.edges[pair] - list.edges[first]), list.distances[pair]);
      },
      workspace);
}

}  // namespace

void ListRowPairsAsync(const DeviceSymbols& left, const DeviceSymbols& right, int32_t first,
                       int32_t count, SymbolPair* pairs, Workspace& workspace) {
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t index) {
        const bool in_twos = right.offsets == nullptr;
        const int32_t a = (first + index) * (in_twos ? 2 : 1);
        const int32_t b = in_twos ? a + 1 : 0;
        const DeviceSymbols other = in_twos ? left : right;
        pairs[index] = SymbolPair::Of(left.Row(a), left.Size(a), other.Row(b), other.Size(b));
      },
      workspace);
}

DevicePairs::DevicePairs(int64_t expected, std::function<bool()> wanted, Workspace& workspace)
    : wanted_(std::move(wanted)),
      workspace_(workspace),
      capacity_(static_cast<int32_t>(Clamp<int64_t>(expected, 1, kMostPairsAtOnce))),
      pairs_(workspace.Allocate<SymbolPair>(capacity_)),
      threads_(workspace.Allocate<int64_t>(capacity_ + 1)),
      edges_(workspace.Allocate<int64_t>(capacity_ + 1)),
      facts_(workspace.Allocate<uint64_t>(kPairFacts)) {}

void DevicePairs::Measure(int32_t count, uint32_t* distances, int32_t first_distance) {
  if (!workspace_.ok()) return;
  const PairList list = {pairs_, count, threads_, edges_, facts_, distances + first_distance};
  StartPairsAsync(list, workspace_);
  const auto diagonals = static_cast<int32_t>(~workspace_.ReadOne(facts_, kDiagonalsInverted));
  if (diagonals <= 0) return;
  PrefixSumAsync(threads_, count, workspace_);
  PrefixSumAsync(edges_, count, workspace_);
  for (int32_t first = 0; first < count && workspace_.ok() && wanted_();) {
    FindWindowAsync(list, first, workspace_);
    const std::vector<uint64_t> facts = workspace_.Read(facts_, 0, kPairFacts);
    const auto end = static_cast<int32_t>(facts[kWindowEnd]);
    if (const auto words = static_cast<int64_t>(facts[kWindowEdges]); words > edge_capacity_) {
      edge_capacity_ = Max(words, Min(2 * words, kMostEdgeWords));
      edge_words_ = workspace_.Allocate<uint64_t>(edge_capacity_);
    }
    for (int32_t diagonal = 0; diagonal < diagonals; ++diagonal) {
      MeasureDiagonalAsync(list, first, end, static_cast<int32_t>(facts[kWindowThreads]), diagonal,
                           edge_words_, workspace_);
      if ((diagonal + 1) % kLaunchesBetweenWaits != 0) continue;
      workspace_.Wait();
      if (!workspace_.ok() || !wanted_()) return;
    }
    first = end;
  }
}

}  // namespace warpstring
