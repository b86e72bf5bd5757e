#include "kernels/device/launch.cuh"
#include "kernels/distance/candidates.h"
#include "kernels/distance/device_lanes.cuh"

namespace warpstring {
namespace {

constexpr int32_t kThreadsOnOneSlice = TileSize(32, 3);

template <typename Word>
struct alignas(Vector) LaneWords {
  static constexpr int kLanes = sizeof(Vector) / sizeof(Word);

  Word words[kLanes];
};

template <typename Word>
void MarkMatchesAsync(const QueryLanes& lanes, Workspace& workspace) {
  const int32_t stride = lanes.threads() * LaneWords<Word>::kLanes;
  ForEachAsync(
      lanes.list.count,
      [=] WS_KERNEL(int32_t place) {
        const int32_t query = lanes.list.queries[place];
        const uint32_t* symbols = lanes.list.Row(query);
        const int32_t size = lanes.list.Size(query);
        for (int32_t at = 0; at < size; ++at) {
          if (lanes.ascii && symbols[at] >= MatchEntries::kAscii) continue;
          MatchEntries::ForEach(symbols[at], [&](uint32_t entry) {
            const int64_t index = int64_t{entry} * stride + place;
            StoreAligned<Word>(lanes.table, index,
                               LoadAligned<Word>(lanes.table, index) | Word{1} << at);
          });
        }
      },
      workspace);
}

// One thread's queries.
template <typename Word, bool kAscii>
class LaneScan {
 public:
  WS_DEVICE LaneScan(const QueryLanes& lanes, int32_t threads, int32_t thread, const HitSink& sink)
      : table_(reinterpret_cast<const char*>(lanes.table + thread)),
        entry_bytes_(threads * sizeof(Vector)),
        queries_(lanes.list.queries + thread * kLanes) {
    WS_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      masks_[lane] = 0;
      reaches_[lane] = -1;
      if (thread * kLanes + lane >= lanes.list.count) continue;
      const int32_t size = lanes.list.Size(queries_[lane]);
      masks_[lane] = LowOnes<Word>(size);
      reaches_[lane] = sink.Reach(queries_[lane]);
      // A distance is at least the difference of the lengths.
      fewest_bytes_ = Min(fewest_bytes_, size - reaches_[lane]);
      most_bytes_ = Max(most_bytes_, size + Min(reaches_[lane], Candidates::kShortBytes));
    }
    most_bytes_ = Min(most_bytes_ * (kAscii ? 1 : 4), Candidates::kShortBytes);
  }

  WS_DEVICE void Try(const uint8_t* text, int32_t bytes, int32_t candidate,
                     const HitSink& sink) const {
    if (bytes < fewest_bytes_ || bytes > most_bytes_) return;
    Deltas<Word> columns[kLanes];
    WS_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) columns[lane] = {~Word{0}, 0};
    int32_t length = 0;
    if constexpr (kAscii) {
      for (; length < bytes; ++length) Advance(Entry(text[length]), columns);
    } else {
      for (int32_t at = 0; at < bytes; ++length) {
        const Symbol symbol = SymbolAt(text + at, bytes - at);
        at += symbol.bytes;
        Advance(MatchesOf(symbol.value), columns);
      }
    }
    WS_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const int32_t distance = length + RiseOf(columns[lane], masks_[lane]);
      if (distance <= reaches_[lane]) sink.Offer(queries_[lane], distance, candidate);
    }
  }

 private:
  using Words = LaneWords<Word>;
  static constexpr int kLanes = Words::kLanes;

  WS_DEVICE Words Entry(uint32_t entry) const {
    return LoadAligned<Words>(table_ + uint64_t{entry} * entry_bytes_, 0);
  }

  WS_DEVICE Words MatchesOf(uint32_t symbol) const {
    if (symbol < MatchEntries::kAscii) return Entry(symbol);
    Words matches = Entry(MatchEntries::Low(symbol));
    const Words middle = Entry(MatchEntries::Middle(symbol));
    const Words high = Entry(MatchEntries::High(symbol));
    WS_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      matches.words[lane] &= middle.words[lane] & high.words[lane];
    }
    return matches;
  }

  WS_DEVICE static void Advance(const Words& matches, Deltas<Word>* columns) {
    WS_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) AdvanceColumn(matches.words[lane], columns[lane]);
  }

  const char* table_;
  uint32_t entry_bytes_;
  const int32_t* queries_;
  Word masks_[kLanes];
  int32_t reaches_[kLanes];
  int32_t fewest_bytes_ = kLongestInLanes;
  int32_t most_bytes_ = 0;
};

template <typename Word, bool kAscii>
void ScanInLanesAsync(const QueryLanes& lanes, const DeviceRows& candidates,
                      const uint32_t* slice_starts, int32_t slices, const HitSink& sink,
                      Workspace& workspace) {
  // Neighbouring warps have the same queries, whose part of the table then stays in the L1 cache.
  const int32_t threads = lanes.threads();
  const int32_t width = Min(threads, kThreadsOnOneSlice);
  ForEachAsync(
      DivideUp(threads, width) * width * slices,
      [=] WS_KERNEL(int32_t index) {
        const int32_t slice = index / width % slices;
        const int32_t thread = index / width / slices * width + index % width;
        if (thread >= threads) return;
        const LaneScan<Word, kAscii> scan(lanes, threads, thread, sink);
        const auto end = static_cast<int32_t>(slice_starts[slice + 1]);
        for (auto row = static_cast<int32_t>(slice_starts[slice]); row < end; ++row) {
          scan.Try(candidates.data + candidates.offsets[row], candidates.Size(row), row, sink);
        }
      },
      workspace);
}

template <typename Word>
auto* LaneScanFor(bool ascii) {
  return ascii ? &ScanInLanesAsync<Word, true> : &ScanInLanesAsync<Word, false>;
}

}  // namespace

void FillMatchTableAsync(const QueryLanes& lanes, Workspace& workspace) {
  ForEachAsync(lanes.table_size(), [=] WS_KERNEL(int32_t i) { lanes.table[i] = {}; }, workspace);
  auto* mark = lanes.word_bits == 32   ? &MarkMatchesAsync<uint32_t>
               : lanes.word_bits == 64 ? &MarkMatchesAsync<uint64_t>
                                       : &MarkMatchesAsync<__uint128_t>;
  mark(lanes, workspace);
}

void ScanSlicesAsync(const QueryLanes& lanes, const DeviceRows& candidates,
                     const uint32_t* slice_starts, int32_t count, const HitSink& sink,
                     Workspace& workspace) {
  auto* scan = lanes.word_bits == 32   ? LaneScanFor<uint32_t>(lanes.ascii)
               : lanes.word_bits == 64 ? LaneScanFor<uint64_t>(lanes.ascii)
                                       : LaneScanFor<__uint128_t>(lanes.ascii);
  scan(lanes, candidates, slice_starts, count, sink, workspace);
}

}  // namespace warpstring
