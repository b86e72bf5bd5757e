// The reports that follow the order of the hits.

#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/output_plan.h"
#include "kernels/search/device_occurrences.h"
#include "kernels/search/literal_search.h"
#include "kernels/search/position_units.h"

namespace warpstring {
namespace {

// `before` counts the entries that the hits before each hit give.
OutputPlan PlanEntries(const DeviceHits& hits, const int64_t* before, Report report,
                       DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const PieceFinder pieces = batch.piece_finder();
  auto* starts = workspace.Allocate<int64_t>(pieces.count + 1);
  ForEachAsync(
      pieces.count + 1,
      [=] WS_KERNEL(int32_t piece) {
        starts[piece] = before[FirstNotBelow(hits.rows, 0, hits.count, pieces.first_rows[piece])];
      },
      workspace);
  return {batch, workspace.Read(starts, 0, pieces.count + 1), EntryBytes(report)};
}

// The four columns of reports with positions.
struct MatchColumns {
  uint32_t* rows;
  uint32_t* ids;
  uint32_t* starts;
  uint32_t* ends;

  explicit MatchColumns(const OutputPlan& plan)
      : rows(plan.Allocate<uint32_t>()),
        ids(plan.Allocate<uint32_t>()),
        starts(plan.Allocate<uint32_t>()),
        ends(plan.Allocate<uint32_t>()) {}

  WS_DEVICE void Set(int64_t entry, int32_t row, uint32_t id, int32_t start,
                     uint32_t length) const {
    rows[entry] = row;
    ids[entry] = id;
    starts[entry] = start;
    ends[entry] = start + length;
  }

  void Download(const OutputPlan& plan, DeviceBatch& batch) const {
    batch.BeginDownload();
    plan.DownloadAsync(rows, kSearchRows);
    plan.DownloadAsync(ids, kSearchPatternIds);
    plan.DownloadAsync(starts, kSearchStarts);
    plan.DownloadAsync(ends, kSearchEnds);
    batch.Finish();
  }
};

// Calls write(hit, entry, row) for each hit that gives entries, unless its piece is dropped. The
// row counts from the piece's first.
template <typename Write>
void WriteEntriesAsync(const DeviceHits& hits, const int64_t* before, const OutputPlan& plan,
                       const Write& write, Workspace& workspace) {
  const OutputMap output = plan.map();
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        if (before[hit + 1] == before[hit]) return;
        const OutputMap::Target target = output.ForRow(hits.rows[hit]);
        if (!target.dropped()) write(hit, before[hit] - target.skipped, target.row_in_piece);
      },
      workspace);
}

// From bytes of the folded rows to units of the original ones.
void RestatePositionsAsync(const DeviceOccurrences& found, const int64_t* before,
                           const OutputPlan& plan, const MatchColumns& columns, PositionUnit unit,
                           DeviceBatch& batch) {
  if (!found.unfolder.needed() && unit == PositionUnit::kBytes) return;
  auto* batch_rows = plan.Allocate<int32_t>();
  WriteEntriesAsync(
      found.hits, before, plan,
      [=] WS_KERNEL(int32_t hit, int64_t entry, int32_t /*row_in_piece*/) {
        const int32_t row = found.hits.rows[hit];
        for (const int64_t end = entry + before[hit + 1] - before[hit]; entry < end; ++entry) {
          batch_rows[entry] = row;
          found.unfolder.Unfold(row, columns.starts[entry]);
          found.unfolder.Unfold(row, columns.ends[entry]);
        }
      },
      batch.workspace());
  ConvertPositionsAsync({batch_rows, columns.starts, columns.ends, plan.size()}, unit, batch);
}

void ReportMatches(const LiteralSet& set, const DeviceOccurrences& found, PositionUnit unit,
                   DeviceBatch& batch) {
  const DeviceHits hits = found.hits;
  const int64_t* before = CountMatchesAsync(hits, set.max_length(), batch.workspace());
  const OutputPlan plan = PlanEntries(hits, before, Report::kMatches, batch);
  const MatchColumns columns(plan);
  const int32_t* offsets = found.unfolder.folded_offsets;
  WriteEntriesAsync(
      hits, before, plan,
      [=] WS_KERNEL(int32_t hit, int64_t entry, int32_t row) {
        const int32_t position = hits.positions[hit] - offsets[hits.rows[hit]];
        hits.automaton.ForEachMatch(hits.terminals[hit], [&](uint32_t id, uint32_t length) {
          columns.Set(entry++, row, id, hits.automaton.StartOf(position, length), length);
        });
      },
      batch.workspace());
  RestatePositionsAsync(found, before, plan, columns, unit, batch);
  columns.Download(plan, batch);
}

// One entry a row, given by the row's first hit.
const int64_t* CountRowsAsync(const DeviceHits& hits, Workspace& workspace) {
  auto* before = workspace.Allocate<int64_t>(hits.count + 1);
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        before[hit] = hit == 0 || hits.rows[hit] != hits.rows[hit - 1];
      },
      workspace);
  PrefixSumAsync(before, hits.count, workspace);
  return before;
}

// Report::kRows or Report::kRowCounts.
void ReportRows(const LiteralSet& set, const DeviceHits& hits, Report report, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const bool counted = report == Report::kRowCounts;
  const int64_t* matches = counted ? CountMatchesAsync(hits, set.max_length(), workspace) : nullptr;
  const int64_t* before = CountRowsAsync(hits, workspace);
  const OutputPlan plan = PlanEntries(hits, before, report, batch);
  auto* rows = plan.Allocate<uint32_t>();
  auto* counts = counted ? plan.Allocate<uint64_t>() : nullptr;
  WriteEntriesAsync(
      hits, before, plan,
      [=] WS_KERNEL(int32_t hit, int64_t entry, int32_t row) {
        rows[entry] = row;
        if (!counted) return;
        const int32_t end = FirstNotBelow(hits.rows, hit + 1, hits.count, hits.rows[hit] + 1);
        counts[entry] = matches[end] - matches[hit];
      },
      workspace);
  batch.BeginDownload();
  plan.DownloadAsync(rows, kSearchRows);
  if (counted) plan.DownloadAsync(counts, kSearchCounts);
  batch.Finish();
}

void ReportFirstPattern(const DeviceOccurrences& found, PositionUnit unit, DeviceBatch& batch) {
  const DeviceHits hits = found.hits;
  Workspace& workspace = batch.workspace();
  const int64_t* before = CountRowsAsync(hits, workspace);
  // For each row with a hit: the lowest id, and below it that pattern's first position.
  auto* lowest = workspace.AllocateFilled<uint64_t>(Min(hits.count, batch.rows().count), 0xff);
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        const uint64_t id = hits.automaton.terminals[hits.terminals[hit]].lowest_id;
        AtomicMin(lowest + before[hit + 1] - 1, id << 32 | hits.positions[hit]);
      },
      workspace);
  const OutputPlan plan = PlanEntries(hits, before, Report::kFirstPattern, batch);
  const MatchColumns columns(plan);
  const int32_t* offsets = found.unfolder.folded_offsets;
  WriteEntriesAsync(
      hits, before, plan,
      [=] WS_KERNEL(int32_t hit, int64_t entry, int32_t row) {
        const uint64_t first = lowest[before[hit]];
        const auto id = static_cast<uint32_t>(first >> 32);
        const int32_t position = static_cast<int32_t>(first) - offsets[hits.rows[hit]];
        const uint32_t length = hits.automaton.lengths[id];
        columns.Set(entry, row, id, hits.automaton.StartOf(position, length), length);
      },
      workspace);
  RestatePositionsAsync(found, before, plan, columns, unit, batch);
  columns.Download(plan, batch);
}

}  // namespace

void LiteralSearchStage::RunCuda(DeviceBatch& batch) const {
  const DeviceOccurrences found = FindOccurrences(*set_, batch);
  if (!batch.workspace().ok()) return;
  const DeviceHits& hits = found.hits;
  if (hits.count == 0) {
    batch.BeginDownload();
    batch.Finish();
    return;
  }
  switch (report()) {
    case Report::kMatches:
      return ReportMatches(*set_, found, unit(), batch);
    case Report::kRows:
    case Report::kRowCounts:
      return ReportRows(*set_, hits, report(), batch);
    case Report::kFirstPattern:
      return ReportFirstPattern(found, unit(), batch);
    case Report::kRowPatterns:
      return ReportRowPatterns(*set_, hits, batch);
    case Report::kPatternCounts:
      return ReportPatternCounts(*set_, hits, batch);
  }
}

}  // namespace warpstring
