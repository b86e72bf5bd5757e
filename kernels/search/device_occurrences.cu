#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/row_index.h"
#include "kernels/search/ascii.h"
#include "kernels/search/device_occurrences.h"
#include "kernels/search/device_scan.h"
#include "kernels/search/whole_word.h"

namespace warpstring {
namespace {

struct Text {
  DeviceRows rows;
  RowFinder finder;
  LostBytes lost;

  // Calls visit(position, sequence) for each sequence that starts in a group.
  template <typename Visit>
  WS_DEVICE void ForEachSequence(int32_t group, Visit visit) const {
    const int32_t begin = group * kGroupBytes;
    const int32_t end = Min(begin + kGroupBytes, rows.bytes);
    finder.ForEachRowIn(begin, end, [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
      int32_t at = row_begin + SequenceStart(rows.data + row_begin, row_end - row_begin,
                                             Max(begin - row_begin, 0));
      while (at < Min(end, row_end)) {
        const Utf8Sequence sequence = DecodeUtf8(rows.data + at, row_end - at);
        if (at >= begin) visit(at, sequence);
        at += sequence.bytes;
      }
    });
  }
};

// For each group, and then in all: the bytes lost before it, and above 2^32 the characters changed.
const int64_t* CountChangesAsync(const Text& text, const Folds& folds, int32_t groups,
                                 Workspace& workspace) {
  auto* changes = workspace.Allocate<int64_t>(groups + 1);
  ForEachAsync(
      groups,
      [=] WS_KERNEL(int32_t group) {
        int64_t sum = 0;
        if (!IsAsciiGroup(text.rows.data, group)) {
          text.ForEachSequence(group, [&](int32_t /*at*/, Utf8Sequence sequence) {
            const Utf8Sequence folded = folds.Fold(sequence);
            if (folded.rune != sequence.rune) {
              sum += (int64_t{1} << 32) + sequence.bytes - folded.bytes;
            }
          });
        }
        changes[group] = sum;
      },
      workspace);
  PrefixSumAsync(changes, groups, workspace);
  return changes;
}

const int32_t* FoldOffsetsAsync(const DeviceRows& rows, const LostBytes& lost,
                                Workspace& workspace) {
  auto* offsets = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      rows.count + 1, [=] WS_KERNEL(int32_t row) { offsets[row] = lost.Folded(rows.offsets[row]); },
      workspace);
  return offsets;
}

Text Fold(const Text& text, Workspace& workspace) {
  const Folds folds = {workspace.Resident(FoldTable()), static_cast<uint32_t>(FoldTable()->size())};
  const int32_t groups = DivideUp(text.rows.bytes, kGroupBytes);
  const int64_t* changes = CountChangesAsync(text, folds, groups, workspace);
  const int64_t total = workspace.ReadOne(changes, groups);
  if (total == 0) return text;

  const auto lost_bytes = static_cast<int32_t>(total);
  auto* places = workspace.Allocate<int32_t>(lost_bytes);
  auto* data = workspace.Allocate<uint8_t>(text.rows.bytes - lost_bytes);
  ForEachAsync(
      groups,
      [=] WS_KERNEL(int32_t group) {
        auto lost = static_cast<int32_t>(changes[group]);
        if (lost % Vector::kBytes == 0 && IsAsciiGroup(text.rows.data, group)) {
          for (int32_t vector = 2 * group; vector < 2 * group + 2; ++vector) {
            StoreAligned(data, vector - lost / Vector::kBytes,
                         LoadAligned<Vector>(text.rows.data, vector));
          }
          return;
        }
        text.ForEachSequence(group, [&](int32_t at, Utf8Sequence sequence) {
          const int32_t to = at - lost;
          const int32_t bytes = folds.Write(sequence, text.rows.data + at, data + to);
          for (int32_t i = bytes; i < sequence.bytes; ++i) places[lost++] = to + bytes;
        });
      },
      workspace);

  Text folded = text;
  folded.rows.data = data;
  if (lost_bytes == 0) return folded;
  folded.lost = {places, lost_bytes};
  folded.rows.bytes -= lost_bytes;
  folded.rows.offsets = FoldOffsetsAsync(text.rows, folded.lost, workspace);
  folded.finder = BuildRowFinderAsync(folded.rows, workspace);
  return folded;
}

DeviceHits KeepWholeWords(const DeviceHits& hits, const DeviceRows& text, Workspace& workspace) {
  const uint32_t* words = workspace.Resident(WordTable());
  auto* judged = workspace.Allocate<uint32_t>(hits.count);
  auto* before = workspace.Allocate<int32_t>(hits.count + 1);
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        const int32_t row = hits.rows[hit];
        const WordEdges edges = {words, text.data + text.offsets[row], text.Size(row)};
        const uint32_t terminal = edges.Keep(
            hits.automaton, hits.positions[hit] - text.offsets[row], hits.terminals[hit]);
        judged[hit] = terminal;
        before[hit] = terminal != kNoTerminal ? 1 : 0;
      },
      workspace);
  PrefixSumAsync(before, hits.count, workspace);
  const int32_t count = workspace.ReadOne(before, hits.count);

  auto* positions = workspace.Allocate<int32_t>(count);
  auto* rows = workspace.Allocate<int32_t>(count);
  auto* terminals = workspace.Allocate<uint32_t>(count);
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        if (judged[hit] == kNoTerminal) return;
        const int32_t kept = before[hit];
        positions[kept] = hits.positions[hit];
        rows[kept] = hits.rows[hit];
        terminals[kept] = judged[hit];
      },
      workspace);
  return {hits.automaton, positions, rows, terminals, count};
}

}  // namespace

DeviceOccurrences FindOccurrences(const LiteralSet& set, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const uint32_t* table = workspace.Resident(set.table());
  if (table == nullptr) return {};
  Text text = {batch.rows(), batch.row_finder(), {}};
  if (set.folds_rows()) text = Fold(text, workspace);
  DeviceHits hits = FindHits(set, set.View(table), text.rows, text.finder, workspace);
  if (set.whole_word() && hits.count != 0) hits = KeepWholeWords(hits, text.rows, workspace);
  return {hits, {text.lost, text.rows.offsets, batch.rows().offsets}};
}

}  // namespace warpstring
