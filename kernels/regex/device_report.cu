// The six reports of a regex search on the device.

#include <bit>
#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/output_plan.h"
#include "kernels/regex/device_search.h"
#include "kernels/regex/regex_search.h"
#include "kernels/search/device_hits.h"
#include "kernels/search/position_units.h"

namespace warpstring {
namespace {

constexpr int kIdBits = 14;
static_assert(kMaxRegexes <= 1 << kIdBits);
// No reply's size bounds the groups that a step asks for. The CPU needs little memory for them.
constexpr int64_t kMaxStepGroups = 64 << 20;
// Beyond this many edges and tags at a boundary, one thread would take too long over its stretch.
constexpr uint32_t kMaxGroupWalkSteps = 4096;

bool StartSearch(const RegexSet& set, bool by_regex, bool groups, DeviceBatch& batch,
                 DeviceSearch& search) {
  if (groups && set.most_walk_steps > kMaxGroupWalkSteps) return HandOverAll(kTooMuchWork, batch);
  return FindTasks(set, batch, search) && ScanTasks(set, by_regex, batch, search);
}

// A report's entries before they are dealt out to the pieces. A column that it lacks is null.
struct BatchEntries {
  int32_t count = 0;
  const int32_t* rows = nullptr;
  const uint32_t* ids = nullptr;
  int32_t* starts = nullptr;
  int32_t* ends = nullptr;
  const uint64_t* counts = nullptr;
  const int32_t* matches = nullptr;  // If the entries are only some of them: each one's, or -1.
};

// The matches whose groups a report has.
struct GroupSource {
  const FoundMatches& found;
  const RegexEntry* regexes;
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

// Charges the pieces for their entries' groups, which it numbers in `before`.
OutputPlan PlanGroups(const BatchEntries& entries, const std::vector<int64_t>& entry_starts,
                      const RegexEntry* regexes, int64_t* before, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  ForEachAsync(
      entries.count, [=] WS_KERNEL(int32_t i) { before[i] = regexes[entries.ids[i]].group_count; },
      workspace);
  PrefixSumAsync(before, entries.count, workspace);
  const auto edges = static_cast<int32_t>(entry_starts.size());
  const int64_t* firsts = workspace.Upload(entry_starts);
  auto* starts = workspace.Allocate<int64_t>(edges);
  ForEachAsync(edges, [=] WS_KERNEL(int32_t p) { starts[p] = before[firsts[p]]; }, workspace);
  return {batch, workspace.Read(starts, 0, edges), kGroupSpanBytes};
}

// Finds the groups of the entries that `plan` keeps, and lists their three columns for download.
void DeliverGroups(const BatchEntries& entries, const std::vector<int64_t>& entry_starts,
                   const OutputPlan& plan, const GroupSource& source, PositionUnit unit,
                   DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  auto* before = workspace.Allocate<int64_t>(entries.count + 1);
  const OutputPlan groups = PlanGroups(entries, entry_starts, source.regexes, before, batch);
  if (groups.size() > INT32_MAX) {
    return workspace.Update(absl::ResourceExhaustedError("too many groups for one batch"));
  }
  auto* offsets = workspace.Allocate<int32_t>(plan.size() + 1);
  auto* firsts = workspace.AllocateFilled<int32_t>(source.found.matches.count, 0xff);
  auto* rows = unit != PositionUnit::kBytes ? groups.Allocate<int32_t>() : nullptr;
  const OutputMap entry_map = plan.map();
  const OutputMap group_map = groups.map();
  ForEachAsync(
      entries.count,
      [=] WS_KERNEL(int32_t i) {
        const int32_t row = entries.rows[i];
        const OutputMap::Target target = group_map.ForRow(row);
        if (target.dropped()) return;
        const auto first = static_cast<int32_t>(before[i] - target.skipped);
        const auto end = static_cast<int32_t>(before[i + 1] - target.skipped);
        offsets[i - entry_map.ForRow(row).skipped + 1] = end;
        const int32_t match = entries.matches != nullptr ? entries.matches[i] : i;
        if (match >= 0) firsts[match] = first;
        for (int32_t slot = first; rows != nullptr && slot < end; ++slot) rows[slot] = row;
      },
      workspace);
  const GroupSlots slots = {firsts, INT32_MAX,
                            workspace.AllocateFilled<int32_t>(groups.size(), 0xff),
                            workspace.AllocateFilled<int32_t>(groups.size(), 0xff)};
  source.found.find_groups_async(slots);
  ConvertPositionsAsync({rows, reinterpret_cast<uint32_t*>(slots.starts),
                         reinterpret_cast<uint32_t*>(slots.ends), groups.size()},
                        unit, batch);
  batch.DownloadOffsetsAsync(offsets, plan.starts(),
                             {groups.starts().begin(), groups.starts().end()}, kSearchGroupOffsets);
  groups.DownloadAsync(slots.starts, kSearchGroupStarts);
  groups.DownloadAsync(slots.ends, kSearchGroupEnds);
}

// `groups` is null for a report without them.
void Deliver(const BatchEntries& entries, Report report, PositionUnit unit,
             const GroupSource* groups, DeviceBatch& batch) {
  if (entries.starts != nullptr) {
    ConvertPositionsAsync({entries.rows, reinterpret_cast<uint32_t*>(entries.starts),
                           reinterpret_cast<uint32_t*>(entries.ends), entries.count},
                          unit, batch);
  }
  const int32_t* first_rows = batch.piece_finder().first_rows;
  const auto first_row = [=] WS_KERNEL(int32_t piece) { return first_rows[piece]; };
  const std::vector<int64_t> entry_starts =
      ReadPieceStarts(entries.rows, entries.count, first_row, batch);
  const OutputPlan plan(batch, entry_starts,
                        EntryBytes(report) + (groups != nullptr ? kGroupOffsetBytes : 0));
  if (groups != nullptr) DeliverGroups(entries, entry_starts, plan, *groups, unit, batch);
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
  auto* firsts = workspace.Allocate<int32_t>(rows.count);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t i) {
        const int32_t first = FirstNotBelow(matches.rows, 0, matches.count, rows.rows[i]);
        const bool found = first < matches.count && matches.rows[first] == rows.rows[i];
        ids[i] = found ? matches.ids[first] : 0;
        starts[i] = found ? matches.starts[first] : 0;
        ends[i] = found ? matches.ends[first] : 0;
        firsts[i] = found ? first : -1;
      },
      workspace);
  return {rows.count, rows.rows, ids, starts, ends, nullptr, firsts};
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
  FinishPatternCounts(ids, counts.counts,
                      ReadPieceStarts(counts.keys, counts.size, first_key, batch), batch);
}

// Returns false if there is nothing to deliver.
bool SearchAndDeliver(const RegexSet& set, Report report, PositionUnit unit, bool groups,
                      DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const bool by_regex = report == Report::kRowPatterns || report == Report::kFirstPattern;
  DeviceSearch search = {};
  if (!StartSearch(set, by_regex, groups, batch, search)) return false;
  if (report == Report::kRows || report == Report::kRowPatterns) {
    HandOverRefused(search, batch);
    const RowItems items =
        ListBits(by_regex ? search.occurring : search.row_matches, search.rows.count, workspace);
    if (items.count == 0) return false;
    Deliver({items.count, items.rows, by_regex ? items.indexes : nullptr}, report, unit, nullptr,
            batch);
    return true;
  }
  const FoundMatches found = FindMatches(search, workspace);
  const DeviceMatches& matches = found.matches;
  HandOverRefused(search, batch);
  if (matches.count == 0) return false;
  if (report == Report::kPatternCounts) {
    DeliverPatternCounts(matches, batch);
    return true;
  }
  const GroupSource source = {found, search.set.regexes};
  Deliver(report == Report::kMatches
              ? BatchEntries{matches.count, matches.rows, matches.ids, matches.starts, matches.ends}
              : SummariseRows(search, matches, report, workspace),
          report, unit, groups ? &source : nullptr, batch);
  return true;
}

}  // namespace

void RegexSearchStage::RunCuda(DeviceBatch& batch) const {
  if (SearchAndDeliver(*set_, report(), unit(), groups(), batch)) return;
  batch.BeginDownload();
  batch.Finish();
  for (Piece* piece : batch.pieces()) {
    if (groups()) AppendValue<uint32_t>(piece->outcome.columns[kSearchGroupOffsets], 0);
  }
}

DeviceMatches RegexMatcher::FindCuda(DeviceBatch& batch, int32_t groups) const {
  Workspace& workspace = batch.workspace();
  DeviceSearch search = {};
  if (!StartSearch(*set_, false, groups > 0, batch, search)) return {};
  const FoundMatches found = FindMatches(search, workspace);
  HandOverRefused(search, batch);
  DeviceMatches matches = found.matches;
  const int64_t slots = int64_t{matches.count} * groups;
  if (slots == 0) return matches;
  if (slots > kMaxStepGroups) {
    HandOverAll(kTooMuchWork, batch);
    return {};
  }
  matches.group_starts = workspace.AllocateFilled<int32_t>(slots, 0xff);
  matches.group_ends = workspace.AllocateFilled<int32_t>(slots, 0xff);
  found.find_groups_async({nullptr, groups, matches.group_starts, matches.group_ends});
  return matches;
}

}  // namespace warpstring
