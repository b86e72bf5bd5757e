#include <bit>
#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/distance/device_best.cuh"
#include "kernels/distance/distance.h"

namespace warpstring {
namespace {

int BitsToHold(int32_t value) {
  return Max(static_cast<int>(std::bit_width(static_cast<uint32_t>(value))), 1);
}

HitFormat FormatOfHits(int32_t candidates, int32_t furthest) {
  return {BitsToHold(candidates), BitsToHold(candidates) + BitsToHold(furthest)};
}

void OpenBoundsAsync(HitFormat format, const DeviceBest::Shape& shape, int32_t queries,
                     uint64_t* bounds, Workspace& workspace) {
  ForEachAsync(
      queries,
      [=] WS_KERNEL(int32_t query) {
        bounds[query] = format.Pack(query, shape.furthest, shape.candidates);
      },
      workspace);
}

void SetHitCountAsync(uint32_t* size, uint32_t value, Workspace& workspace) {
  ForEachAsync(1, [=] WS_KERNEL(int32_t) { *size = value; }, workspace);
}

void CopyHitsAsync(const uint64_t* from, int32_t count, uint64_t* to, Workspace& workspace) {
  ForEachAsync(count, [=] WS_KERNEL(int32_t i) { to[i] = from[i]; }, workspace);
}

struct HitSelection {
  HitFormat format;
  int32_t top_k;
  int32_t queries;
  const uint64_t* sorted;
  int32_t count;
  int32_t* starts;
  int32_t* places;
  uint64_t* bounds;
  uint64_t* kept;
  uint32_t* kept_count;
};

void KeepBestHitsAsync(const HitSelection& s, Workspace& workspace) {
  ForEachAsync(
      s.queries,
      [=] WS_KERNEL(int32_t query) {
        const int32_t start = FirstNotBelow(s.sorted, 0, s.count, s.format.Pack(query, 0, 0));
        const int32_t end = FirstNotBelow(s.sorted, start, s.count, s.format.Pack(query + 1, 0, 0));
        s.starts[query] = start;
        s.places[query] = Min(end - start, s.top_k);
        if (end - start >= s.top_k) s.bounds[query] = s.sorted[start + s.top_k - 1];
      },
      workspace);
  PrefixSumAsync(s.places, s.queries, workspace);
  ForEachAsync(
      s.count,
      [=] WS_KERNEL(int32_t i) {
        if (i == 0) *s.kept_count = s.places[s.queries];
        const int32_t query = s.format.QueryOf(s.sorted[i]);
        const int32_t rank = i - s.starts[query];
        if (rank < s.top_k) s.kept[s.places[query] + rank] = s.sorted[i];
      },
      workspace);
}

}  // namespace

int32_t DeviceBest::MostQueries(int32_t candidates, int32_t furthest) {
  return 1 << Min(63 - FormatOfHits(candidates, furthest).query_shift, 30);
}

DeviceBest::DeviceBest(const Shape& shape, Workspace& workspace)
    : shape_(shape),
      format_(FormatOfHits(shape.candidates, shape.furthest)),
      workspace_(workspace),
      sorter_(workspace),
      bounds_(workspace.Allocate<uint64_t>(shape.queries)),
      starts_(workspace.Allocate<int32_t>(shape.queries)),
      places_(workspace.Allocate<int32_t>(shape.queries + 1)),
      device_size_(workspace.Allocate<uint32_t>(1)) {}

void DeviceBest::Start(int32_t queries, Piece& piece) {
  piece_ = &piece;
  queries_ = queries;
  size_ = kept_ = 0;
  OpenBoundsAsync(format_, shape_, queries, bounds_, workspace_);
  SetHitCountAsync(device_size_, 0, workspace_);
}

HitSink DeviceBest::BeginRound() {
  const int64_t needed = int64_t{size_} + shape_.room;
  if (needed > capacity_) {
    capacity_ = 2 * needed;
    auto* larger = workspace_.Allocate<uint64_t>(capacity_);
    CopyHitsAsync(hits_, size_, larger, workspace_);
    hits_ = larger;
    sorted_ = workspace_.Allocate<uint64_t>(capacity_);
  }
  return {format_, bounds_, hits_, device_size_, static_cast<uint32_t>(needed)};
}

int64_t DeviceBest::EndRound() {
  const int64_t found = int64_t{workspace_.ReadOne(device_size_, 0)} - size_;
  if (!workspace_.ok()) return 0;
  if (found > shape_.room) {
    SetHitCountAsync(device_size_, size_, workspace_);
    return found;
  }
  size_ += static_cast<int32_t>(found);
  if (size_ - kept_ > kept_) Select();
  return found;
}

void DeviceBest::Select() {
  sorter_.SortAsync(hits_, sorted_, size_, format_.query_shift + BitsToHold(queries_ - 1));
  KeepBestHitsAsync({format_, shape_.top_k, queries_, sorted_, size_, starts_, places_, bounds_,
                     hits_, device_size_},
                    workspace_);
  const auto kept = static_cast<int32_t>(workspace_.ReadOne(device_size_, 0));
  if (!workspace_.ok()) return;
  piece_->Charge(int64_t{kept - kept_} * 3 * 4);
  size_ = kept_ = kept;
}

void DeviceBest::Finish(int32_t first_row) {
  if (size_ > kept_ && piece_->live()) Select();
  if (kept_ == 0 || !piece_->live()) return;
  Columns& columns = piece_->outcome.columns;
  for (const uint64_t hit : workspace_.Read(hits_, 0, kept_)) {
    AppendValue<uint32_t>(columns[kNearestRows], first_row + format_.QueryOf(hit));
    AppendValue<uint32_t>(columns[kNearestCandidates], format_.CandidateOf(hit));
    AppendValue<uint32_t>(columns[kNearestDistances], format_.DistanceOf(hit));
  }
}

}  // namespace warpstring
