// The six reports of a regex search on the device.

#include <bit>
#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/output_plan.h"
#include "kernels/regex/device_search.h"
#include "kernels/regex/regex_search.h"
#include "kernels/search/position_units.h"

namespace warpstring {
namespace {

constexpr int kIdBits = 14;
static_assert(kMaxRegexes <= 1 << kIdBits);

// A report's entries before they are dealt out to the pieces. A column that it lacks is null.
struct BatchEntries {
  int32_t count = 0;
  const int32_t* rows = nullptr;
  const uint32_t* ids = nullptr;
  int32_t* starts = nullptr;
  int32_t* ends = nullptr;
  const uint64_t* counts = nullptr;
};

// Where the entries of each piece start, given the lowest key of each.
template <typename Key, typename LowestKey>
std::vector<int64_t> ReadPieceStarts(const Key* keys, int32_t count, const LowestKey& lowest_key,
                                     DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const auto edges = static_cast<int32_t>(batch.piece_rows().size());
  auto* starts = workspace.Allocate<int64_t>(edges);
  ForEachAsync(
      edges, [=] WS_KERNEL(int32_t p) { starts[p] = FirstNotBelow(keys, 0, count, lowest_key(p)); },
      workspace);
  return workspace.Read(starts, 0, edges);
}

void Deliver(const BatchEntries& entries, Report report, PositionUnit unit, DeviceBatch& batch) {
  if (entries.starts != nullptr) {
    ConvertPositionsAsync({entries.rows, reinterpret_cast<uint32_t*>(entries.starts),
                           reinterpret_cast<uint32_t*>(entries.ends), entries.count},
                          unit, batch);
  }
  const int32_t* first_rows = batch.piece_finder().first_rows;
  const auto first_row = [=] WS_KERNEL(int32_t piece) { return first_rows[piece]; };
  const OutputPlan plan(batch, ReadPieceStarts(entries.rows, entries.count, first_row, batch),
                        EntryBytes(report));
  const OutputMap output = plan.map();
  auto* rows = plan.Allocate<uint32_t>();
  auto* ids = entries.ids != nullptr ? plan.Allocate<uint32_t>() : nullptr;
  auto* starts = entries.starts != nullptr ? plan.Allocate<uint32_t>() : nullptr;
  auto* ends = entries.ends != nullptr ? plan.Allocate<uint32_t>() : nullptr;
  auto* counts = entries.counts != nullptr ? plan.Allocate<uint64_t>() : nullptr;
  ForEachAsync(
      entries.count,
      [=] WS_KERNEL(int32_t i) {
        const OutputMap::Target target = output.ForRow(entries.rows[i]);
        if (target.dropped()) return;
        const int64_t entry = i - target.skipped;
        rows[entry] = target.row_in_piece;
        if (ids != nullptr) ids[entry] = entries.ids[i];
        if (starts != nullptr) starts[entry] = entries.starts[i];
        if (ends != nullptr) ends[entry] = entries.ends[i];
        if (counts != nullptr) counts[entry] = entries.counts[i];
      },
      batch.workspace());
  batch.BeginDownload();
  plan.DownloadAsync(rows, kSearchRows);
  if (ids != nullptr) plan.DownloadAsync(ids, kSearchPatternIds);
  if (starts != nullptr) plan.DownloadAsync(starts, kSearchStarts);
  if (ends != nullptr) plan.DownloadAsync(ends, kSearchEnds);
  if (counts != nullptr) plan.DownloadAsync(counts, kSearchCounts);
  batch.Finish();
}

// Report::kFirstPattern or Report::kRowCounts. A refused row has no match, and gets zeros.
BatchEntries SummariseRows(const DeviceSearch& search, const DeviceMatches& matches, Report report,
                           Workspace& workspace) {
  const RowItems rows = ListBits(search.row_matches, search.rows.count, workspace);
  if (report == Report::kRowCounts) {
    auto* counts = workspace.Allocate<uint64_t>(rows.count);
    ForEachAsync(
        rows.count,
        [=] WS_KERNEL(int32_t i) {
          const int32_t first = FirstNotBelow(matches.rows, 0, matches.count, rows.rows[i]);
          counts[i] = FirstNotBelow(matches.rows, first, matches.count, rows.rows[i] + 1) - first;
        },
        workspace);
    return {.count = rows.count, .rows = rows.rows, .counts = counts};
  }
  auto* ids = workspace.Allocate<uint32_t>(rows.count);
  auto* starts = workspace.Allocate<int32_t>(rows.count);
  auto* ends = workspace.Allocate<int32_t>(rows.count);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t i) {
        const int32_t first = FirstNotBelow(matches.rows, 0, matches.count, rows.rows[i]);
        const bool found = first < matches.count && matches.rows[first] == rows.rows[i];
        ids[i] = found ? matches.ids[first] : 0;
        starts[i] = found ? matches.starts[first] : 0;
        ends[i] = found ? matches.ends[first] : 0;
      },
      workspace);
  return {rows.count, rows.rows, ids, starts, ends};
}

void DeliverPatternCounts(const DeviceMatches& matches, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const PieceFinder pieces = batch.piece_finder();
  const Tally ones = AllocateTally(matches.count, workspace);
  ForEachAsync(
      matches.count,
      [=] WS_KERNEL(int32_t i) {
        ones.keys[i] =
            static_cast<uint64_t>(pieces.PieceOf(matches.rows[i])) << kIdBits | matches.ids[i];
        ones.counts[i] = 1;
      },
      workspace);
  const int piece_bits = static_cast<int>(std::bit_width(batch.pieces().size()));
  const Tally counts = SumByKey(ones, kIdBits + piece_bits, workspace);
  auto* ids = workspace.Allocate<uint32_t>(counts.size);
  ForEachAsync(
      counts.size, [=] WS_KERNEL(int32_t i) { ids[i] = counts.keys[i] & ((1U << kIdBits) - 1); },
      workspace);
  const auto first_key = [] WS_KERNEL(int32_t piece) {
    return static_cast<uint64_t>(piece) << kIdBits;
  };
  const std::vector<int64_t> starts = ReadPieceStarts(counts.keys, counts.size, first_key, batch);
  for (size_t p = 0; p < batch.pieces().size(); ++p) {
    batch.pieces()[p]->Hold((starts[p + 1] - starts[p]) * EntryBytes(Report::kPatternCounts));
  }
  batch.BeginDownload();
  batch.DownloadRangesAsync(ids, starts, kSearchPatternIds);
  batch.DownloadRangesAsync(counts.counts, starts, kSearchCounts);
  batch.Finish();
}

// Returns false if there is nothing to deliver.
bool SearchAndDeliver(const RegexSet& set, Report report, PositionUnit unit, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const bool by_regex = report == Report::kRowPatterns || report == Report::kFirstPattern;
  DeviceSearch search = {};
  if (!FindTasks(set, batch, search) || !ScanTasks(set, by_regex, batch, search)) return false;
  if (report == Report::kRows || report == Report::kRowPatterns) {
    HandOverRefused(search, batch);
    const RowItems items =
        ListBits(by_regex ? search.occurring : search.row_matches, search.rows.count, workspace);
    if (items.count == 0) return false;
    Deliver({items.count, items.rows, by_regex ? items.indexes : nullptr}, report, unit, batch);
    return true;
  }
  const DeviceMatches matches = FindMatches(search, batch);
  HandOverRefused(search, batch);
  if (matches.count == 0) return false;
  if (report == Report::kPatternCounts) {
    DeliverPatternCounts(matches, batch);
  } else if (report == Report::kMatches) {
    Deliver({matches.count, matches.rows, matches.ids, matches.starts, matches.ends}, report, unit,
            batch);
  } else {
    Deliver(SummariseRows(search, matches, report, workspace), report, unit, batch);
  }
  return true;
}

}  // namespace

void RegexSearchStage::RunCuda(DeviceBatch& batch) const {
  if (SearchAndDeliver(*set_, report(), unit(), batch)) return;
  batch.BeginDownload();
  batch.Finish();
}

DeviceMatches RegexMatcher::FindCuda(DeviceBatch& batch) const {
  DeviceSearch search = {};
  if (!FindTasks(*set_, batch, search) || !ScanTasks(*set_, false, batch, search)) return {};
  const DeviceMatches matches = FindMatches(search, batch);
  HandOverRefused(search, batch);
  return matches;
}

}  // namespace warpstring
