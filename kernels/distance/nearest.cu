#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/device/launch.cuh"
#include "kernels/distance/device_best.cuh"
#include "kernels/distance/device_lanes.cuh"
#include "kernels/distance/device_pairs.h"
#include "kernels/distance/host_nearest.h"
#include "kernels/distance/stages.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/stage.h"

namespace warpstring {
namespace {

constexpr int32_t kMostQueriesAtOnce = TileSize(8192, 21);
// Each scans a slice, so a round is about 1.5 ms on an H100.
constexpr int32_t kMostThreadsInRound = TileSize(1 << 20, 100);
// Every pair of the first round is a hit.
constexpr int32_t kFirstRoundPairs = TileSize(1 << 17, 10);
constexpr int32_t kRoundGrowth = 8;

// Every query of a list with each of some candidates: those of `long_rows`, or else the short ones.
struct PairBlock {
  QueryList list;
  DeviceRows candidates;
  DeviceSymbols symbols;
  const uint32_t* long_rows;
  int64_t first;

  WS_DEVICE int32_t Query(int32_t pair) const { return list.queries[(first + pair) % list.count]; }

  // Negative for one to pass over.
  WS_DEVICE int32_t Candidate(int32_t pair) const {
    const auto index = static_cast<int32_t>((first + pair) / list.count);
    if (long_rows != nullptr) return static_cast<int32_t>(long_rows[index]);
    return candidates.Size(index) > Candidates::kShortBytes ? -1 : index;
  }
};

void OfferPairBlock(const PairBlock& block, int32_t count, DevicePairs& pairs, uint32_t* distances,
                    const HitSink& sink, Workspace& workspace) {
  SymbolPair* listed = pairs.pairs();
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t index) {
        const int32_t query = block.Query(index);
        const int32_t candidate = block.Candidate(index);
        SymbolPair pair = SymbolPair::AtDistance(0);
        if (candidate >= 0) {
          pair = SymbolPair::Of(block.list.Row(query), block.list.Size(query),
                                block.symbols.Row(candidate), block.symbols.Size(candidate));
        }
        const int32_t least = pair.text_size - pair.pattern_size;
        listed[index] = least > sink.Reach(query) ? SymbolPair::AtDistance(least) : pair;
      },
      workspace);
  pairs.Measure(count, distances, 0);
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t index) {
        const int32_t query = block.Query(index);
        const int32_t candidate = block.Candidate(index);
        if (candidate < 0 || distances[index] > static_cast<uint32_t>(sink.Reach(query))) return;
        sink.Offer(query, static_cast<int32_t>(distances[index]), candidate);
      },
      workspace);
}

// One batch's search. It takes each piece's rows some thousands at a time.
class DeviceNearest {
 public:
  DeviceNearest(const Candidates& candidates, const NearestOptions& options, DeviceBatch& batch)
      : candidates_(candidates),
        workspace_(batch.workspace()),
        rows_(candidates.rows.OnDevice(workspace_)),
        index_(workspace_.Resident(candidates.index)),
        symbols_(DecodeSymbolsAsync(batch.rows(), workspace_)),
        lengths_(ReadLengths(batch.rows().count)),
        shape_(ShapeFor(options)),
        best_(shape_, workspace_),
        order_(workspace_.Allocate<int32_t>(shape_.queries)) {}

  void Run(Piece& piece, int32_t first_row, int32_t end_row) {
    piece_ = &piece;
    for (int32_t first = first_row; first < end_row && Going(); first += shape_.queries) {
      RunQueries(first, Min(end_row - first, shape_.queries));
      best_.Finish(first - first_row);
    }
  }

 private:
  bool Going() const { return workspace_.ok() && piece_->live(); }

  std::vector<int32_t> ReadLengths(int32_t count) {
    std::vector<int32_t> lengths = workspace_.Read(symbols_.offsets, 1, count);
    std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
    return lengths;
  }

  DeviceBest::Shape ShapeFor(const NearestOptions& options) const {
    const int32_t count = candidates_.rows.count();
    const int32_t longest = Max(candidates_.longest, *std::ranges::max_element(lengths_));
    const int32_t furthest = Min(longest, options.max_distance.value_or(longest));
    const int32_t queries = Min(Min(kMostQueriesAtOnce, DeviceBest::MostQueries(count, furthest)),
                                static_cast<int32_t>(lengths_.size()));
    // A round of one slice always fits.
    const int64_t room =
        Min<int64_t>(kMostQueriesAtOnce * Candidates::kMostSliceRows, int64_t{queries} * count);
    return {queries, count, furthest, options.top_k, static_cast<int32_t>(room)};
  }

  void RunQueries(int32_t first_row, int32_t count) {
    const auto length = [&](int32_t query) { return lengths_[first_row + query]; };
    std::vector<int32_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, length);
    workspace_.UploadTo(order_, order.data(), count * int64_t{sizeof(int32_t)});
    best_.Start(count, *piece_);

    std::vector<QueryLanes> groups;
    int32_t short_ones = 0;
    for (int32_t bits = 32; bits <= kLongestInLanes; bits *= 2) {
      const auto end =
          static_cast<int32_t>(std::ranges::upper_bound(order, bits, {}, length) - order.begin());
      if (end == short_ones) continue;
      groups.push_back({.list = {symbols_, first_row, order_ + short_ones, end - short_ones},
                        .word_bits = bits,
                        .ascii = candidates_.ascii});
      short_ones = end;
    }
    if (!groups.empty()) ScanInLanes(groups, short_ones);
    ScanByPairs({symbols_, first_row, order_ + short_ones, count - short_ones}, nullptr,
                rows_.count);
    ScanByPairs({symbols_, first_row, order_, count}, index_ + candidates_.slices + 1,
                candidates_.long_rows);
  }

  void ScanInLanes(std::vector<QueryLanes>& groups, int32_t queries) {
    int32_t threads = 0;
    int32_t table_size = 0;
    for (const QueryLanes& lanes : groups) {
      threads += lanes.threads();
      table_size += lanes.table_size();
    }
    if (table_size > table_capacity_) {
      table_capacity_ = table_size + table_size / 4;
      table_ = workspace_.Allocate<Vector>(table_capacity_);
    }
    if (!workspace_.ok()) return;
    Vector* table = table_;
    for (QueryLanes& lanes : groups) {
      lanes.table = std::exchange(table, table + lanes.table_size());
      FillMatchTableAsync(lanes, workspace_);
    }

    // Rounds grow as the bounds tighten, and shrink if their hits do not fit.
    const int32_t slices = candidates_.slices;
    int64_t wanted = int64_t{kFirstRoundPairs} * slices / rows_.count / queries;
    for (int32_t first = 0; first < slices && Going();) {
      const int32_t most = Clamp(kMostThreadsInRound / threads, 1, slices - first);
      const auto count = static_cast<int32_t>(Clamp<int64_t>(wanted, 1, most));
      const HitSink sink = best_.BeginRound();
      for (const QueryLanes& lanes : groups) {
        ScanSlicesAsync(lanes, rows_, index_ + first, count, sink, workspace_);
      }
      const int64_t hits = best_.EndRound();
      if (hits <= best_.room()) first += count;
      wanted = hits <= best_.room() / 2 ? int64_t{count} * kRoundGrowth
                                        : int64_t{count} * best_.room() / (hits + hits / 4 + 1);
    }
  }

  void ScanByPairs(const QueryList& list, const uint32_t* long_rows, int32_t candidates) {
    const int64_t total = int64_t{list.count} * candidates;
    if (total == 0 || !Going()) return;
    if (!pairs_) {
      candidate_symbols_ = DecodeSymbolsAsync(rows_, workspace_);
      pairs_.emplace(best_.room(), [this] { return piece_->live(); }, workspace_);
      distances_ = workspace_.Allocate<uint32_t>(pairs_->capacity());
    }
    for (int64_t first = 0; first < total && Going(); first += pairs_->capacity()) {
      OfferPairBlock({list, rows_, candidate_symbols_, long_rows, first},
                     static_cast<int32_t>(Min<int64_t>(total - first, pairs_->capacity())), *pairs_,
                     distances_, best_.BeginRound(), workspace_);
      best_.EndRound();
    }
  }

  const Candidates& candidates_;
  Workspace& workspace_;
  const DeviceRows rows_;  // The candidates'.
  const uint32_t* index_;
  const DeviceSymbols symbols_;  // The batch's.
  const std::vector<int32_t> lengths_;
  const DeviceBest::Shape shape_;
  DeviceBest best_;
  int32_t* order_;
  Piece* piece_ = nullptr;
  Vector* table_ = nullptr;
  int32_t table_capacity_ = 0;
  // These are made at their first use.
  std::optional<DevicePairs> pairs_;
  DeviceSymbols candidate_symbols_;
  uint32_t* distances_ = nullptr;
};

class NearestStage final : public Stage {
 public:
  NearestStage(Candidates candidates, const NearestOptions& options, int64_t expansion)
      : candidates_(std::move(candidates)), options_(options), expansion_(expansion) {}

  // A queued piece keeps its stage alive, so no other has this address.
  std::string Key() const override {
    return absl::StrCat("nearest@", reinterpret_cast<uintptr_t>(this));
  }

  absl::Span<const ColumnKind> layout() const override {
    static constexpr ColumnKind kLayout[] = {ColumnKind::kRowNumbers, ColumnKind::kPlain,
                                             ColumnKind::kPlain};
    return kLayout;
  }

  int64_t expansion() const override { return expansion_; }

  void RunCpu(HostRows rows, Piece& piece) const override {
    FindNearestOnHost(rows, candidates_, options_, WidestVectorBytes(), piece);
  }

  // It fills the columns itself, a part at a time, so the batch has nothing left to download.
  void RunCuda(DeviceBatch& batch) const override {
    const absl::Span<Piece* const> pieces = batch.pieces();
    for (Piece* piece : pieces) {
      if (piece->live() && !SuitsDevice(piece->input))
        piece->outcome.fallback_reason = kLopsidedPair;
    }
    if (batch.rows().count > 0 && candidates_.rows.count() > 0 &&
        std::ranges::any_of(pieces, &Piece::live)) {
      DeviceNearest search(candidates_, options_, batch);
      for (size_t p = 0; p < pieces.size(); ++p) {
        search.Run(*pieces[p], batch.piece_rows()[p], batch.piece_rows()[p + 1]);
      }
    }
    batch.BeginDownload();
    batch.workspace().Mark(Milestone::kDownloaded);
    batch.workspace().Wait();
  }

 private:
  bool SuitsDevice(const Input& input) const {
    bool suits = true;
    input.ForEachRow([&](std::string_view row) {
      if (!PairSuitsDevice(std::ssize(row), candidates_.longest)) suits = false;
    });
    return suits;
  }

  Candidates candidates_;
  NearestOptions options_;
  int64_t expansion_;
};

}  // namespace

StagePtr MakeNearestStage(Candidates candidates, const NearestOptions& options, int64_t expansion) {
  return std::make_shared<NearestStage>(std::move(candidates), options, expansion);
}

}  // namespace warpstring
