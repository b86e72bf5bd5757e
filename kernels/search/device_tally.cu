// The reports that are ordered by pattern. Hits are tallied by group, which is a row or a piece,
// and by terminal. Only then are the terminals replaced by their patterns and tallied again, so a
// long chain or many duplicates cost once a group rather than once a hit.

#include <bit>
#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/output_plan.h"
#include "kernels/search/device_hits.h"
#include "kernels/search/literal_search.h"

namespace warpstring {
namespace {

// Past this, sorting would hold the stream for long. The CPU takes the pieces instead, and needs
// no entry for each link of each chain.
constexpr int64_t kMaxTallyEntries = int64_t{1} << 26;

// A group above a terminal or a pattern id.
struct KeyFormat {
  int low_bits;
  int bits;

  KeyFormat(const LiteralSet& set, int32_t groups)
      : low_bits(static_cast<int>(std::bit_width<uint32_t>(set.pattern_count()))),
        bits(low_bits + static_cast<int>(std::bit_width<uint32_t>(groups))) {}

  WS_DEVICE uint64_t Key(int32_t group, uint32_t low) const {
    return static_cast<uint64_t>(group) << low_bits | low;
  }
  WS_DEVICE int32_t Group(uint64_t key) const { return static_cast<int32_t>(key >> low_bits); }
  WS_DEVICE uint32_t Low(uint64_t key) const { return key & ((1U << low_bits) - 1); }
};

// From a tally of terminals to a sorted one of the patterns in their chains, or of their matches.
Tally TallyPatterns(const Tally& by_hit, const Automaton& automaton, bool whole_chains,
                    const KeyFormat& format, Workspace& workspace) {
  const Tally terminals = SumByKey(by_hit, format.bits, workspace);
  auto* before = workspace.Allocate<int64_t>(terminals.size + 1);
  ForEachAsync(
      terminals.size,
      [=] WS_KERNEL(int32_t i) {
        const uint32_t terminal = format.Low(terminals.keys[i]);
        before[i] = whole_chains ? automaton.terminals[terminal].chain_patterns
                                 : automaton.MatchCount(terminal);
      },
      workspace);
  PrefixSumAsync(before, terminals.size, workspace);
  const int64_t size = workspace.ReadOne(before, terminals.size);
  if (size > kMaxTallyEntries) {
    workspace.Update(absl::ResourceExhaustedError("too many patterns to sort in one batch"));
    return {};
  }

  const Tally patterns = AllocateTally(static_cast<int32_t>(size), workspace);
  ForEachAsync(
      terminals.size,
      [=] WS_KERNEL(int32_t i) {
        const uint64_t key = terminals.keys[i];
        int64_t entry = before[i];
        const auto add = [&](uint32_t id, uint32_t /*length*/) {
          patterns.keys[entry] = format.Key(format.Group(key), id);
          patterns.counts[entry++] = terminals.counts[i];
        };
        if (whole_chains) {
          automaton.ForEachInChain(format.Low(key), add);
        } else {
          automaton.ForEachMatch(format.Low(key), add);
        }
      },
      workspace);
  return SumByKey(patterns, format.bits, workspace);
}

// Where each piece's entries start. `first_groups` gives its first group; null means its index.
std::vector<int64_t> ReadPieceStarts(const Tally& tally, const KeyFormat& format,
                                     const int32_t* first_groups, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const auto edges = static_cast<int32_t>(batch.piece_rows().size());
  auto* starts = workspace.Allocate<int64_t>(edges);
  ForEachAsync(
      edges,
      [=] WS_KERNEL(int32_t piece) {
        const int32_t group = first_groups != nullptr ? first_groups[piece] : piece;
        starts[piece] = FirstNotBelow(tally.keys, 0, tally.size, format.Key(group, 0));
      },
      workspace);
  return workspace.Read(starts, 0, edges);
}

}  // namespace

void ReportRowPatterns(const LiteralSet& set, const DeviceHits& hits, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const KeyFormat format(set, batch.rows().count);
  const Tally by_hit = AllocateTally(hits.count, workspace);
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        by_hit.keys[hit] = format.Key(hits.rows[hit], hits.terminals[hit]);
        by_hit.counts[hit] = 1;
      },
      workspace);
  const Tally pairs = TallyPatterns(by_hit, hits.automaton, true, format, workspace);
  const OutputPlan plan(batch,
                        ReadPieceStarts(pairs, format, batch.piece_finder().first_rows, batch),
                        EntryBytes(Report::kRowPatterns));

  const OutputMap output = plan.map();
  auto* rows = plan.Allocate<uint32_t>();
  auto* ids = plan.Allocate<uint32_t>();
  ForEachAsync(
      pairs.size,
      [=] WS_KERNEL(int32_t i) {
        const OutputMap::Target target = output.ForRow(format.Group(pairs.keys[i]));
        if (target.dropped()) return;
        rows[i - target.skipped] = target.row_in_piece;
        ids[i - target.skipped] = format.Low(pairs.keys[i]);
      },
      workspace);
  batch.BeginDownload();
  plan.DownloadAsync(rows, kSearchRows);
  plan.DownloadAsync(ids, kSearchPatternIds);
  batch.Finish();
}

void ReportPatternCounts(const LiteralSet& set, const DeviceHits& hits, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const PieceFinder pieces = batch.piece_finder();
  const KeyFormat format(set, pieces.count);
  // Overlapping takes every hit. The other kinds take some, with one match each.
  const int64_t* chosen =
      hits.automaton.backwards ? CountMatchesAsync(hits, set.max_length(), workspace) : nullptr;
  const Tally by_hit = AllocateTally(
      chosen != nullptr ? static_cast<int32_t>(workspace.ReadOne(chosen, hits.count)) : hits.count,
      workspace);
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        if (chosen != nullptr && chosen[hit + 1] == chosen[hit]) return;
        const int64_t entry = chosen != nullptr ? chosen[hit] : hit;
        by_hit.keys[entry] = format.Key(pieces.PieceOf(hits.rows[hit]), hits.terminals[hit]);
        by_hit.counts[entry] = 1;
      },
      workspace);
  const Tally counts = TallyPatterns(by_hit, hits.automaton, false, format, workspace);
  auto* ids = workspace.Allocate<uint32_t>(counts.size);
  ForEachAsync(
      counts.size, [=] WS_KERNEL(int32_t i) { ids[i] = format.Low(counts.keys[i]); }, workspace);
  FinishPatternCounts(ids, counts.counts, ReadPieceStarts(counts, format, nullptr, batch), batch);
}

void FinishPatternCounts(const uint32_t* ids, const int64_t* counts,
                         const std::vector<int64_t>& starts, DeviceBatch& batch) {
  for (size_t p = 0; p < batch.pieces().size(); ++p) {
    batch.pieces()[p]->Hold((starts[p + 1] - starts[p]) * EntryBytes(Report::kPatternCounts));
  }

  batch.BeginDownload();
  batch.DownloadRangesAsync(ids, starts, kSearchPatternIds);
  batch.DownloadRangesAsync(counts, starts, kSearchCounts);
  batch.Finish();
}

}  // namespace warpstring
