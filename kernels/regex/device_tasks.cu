// Finds the rows that each unit has to scan, and hands the CPU what the device must not take.

#include <vector>

#include "kernels/device/primitives.h"
#include "kernels/regex/device_stretch.cuh"
#include "kernels/regex/row_search.h"
#include "kernels/search/device_hits.h"

namespace warpstring {
namespace {

// Of RowBits. Their set bits can then be counted in 32 bits.
constexpr int64_t kMaxWordsOfBits = int64_t{1} << 25;
constexpr int64_t kMaxTriggers = int64_t{1} << 33;

const char* LabelOf(int refusal) {
  return refusal == kNeedsRe2      ? "regex_unsupported"
         : refusal == kTooMuchWork ? "regex_work"
                                   : "regex_long_row";
}

void HandOver(int refusal, Piece& piece) {
  if (piece.outcome.fallback_reason == nullptr) piece.outcome.fallback_reason = LabelOf(refusal);
}

RowBits FindClausesAsync(const DeviceHits& hits, const UnitFilter& filter, int32_t rows,
                         Workspace& workspace) {
  const RowBits seen = {
      workspace.AllocateFilled<uint32_t>(int64_t{rows} * filter.clause_words(), 0),
      filter.clause_words()};
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        uint32_t* clauses = seen.Of(hits.rows[hit]);
        hits.automaton.ForEachInChain(hits.terminals[hit],
                                      [&](uint32_t literal, uint32_t /*length*/) {
                                        SetBit(clauses, filter.triggers[literal]);
                                      });
      },
      workspace);
  return seen;
}

// Only the CPU fails a row for its work, by the steps that it really took. So that the back ends
// agree, it gets every row that could take too many.
RowBits FindUnitsAsync(const RegexSet& set, const DeviceSearch& search, const UnitFilter& filter,
                       const RowBits& seen, Workspace& workspace) {
  const RowBits units = {
      workspace.Allocate<uint32_t>(int64_t{search.rows.count} * filter.unit_words),
      filter.unit_words};
  const int64_t max_steps = set.max_row_steps;
  const int64_t walk_steps = set.most_walk_steps + int64_t{set.most_groups};
  ForEachAsync(
      search.rows.count,
      [=] WS_KERNEL(int32_t row) {
        uint32_t* own = units.Of(row);
        int64_t steps = 0;
        bool needs_re2 = false;
        for (int32_t word = 0; word < units.words; ++word) {
          own[word] = filter.Passing(seen.bits != nullptr ? seen.Of(row) : nullptr, word);
          for (uint32_t bits = own[word]; bits != 0; bits &= bits - 1) {
            const Unit& unit = search.set.units[word * 32 + LowestOne(bits)];
            steps += kMaxScansOfAByte * unit.cost;
            needs_re2 |= unit.engine == Engine::kRe2;
          }
        }
        const bool too_costly = (steps + 2 * walk_steps) * (search.rows.Size(row) + 1) > max_steps;
        if (steps == 0 || (!needs_re2 && !too_costly)) return;
        Refuse(search, row, needs_re2 ? kNeedsRe2 : kTooMuchWork);
        for (int32_t word = 0; word < units.words; ++word) own[word] = 0;
      },
      workspace);
  return units;
}

const int32_t* MarkHitsAsync(const DeviceHits& hits, const UnitFilter& filter, const RowBits& units,
                             const DeviceSearch& search, Workspace& workspace) {
  auto* hit_marks = workspace.AllocateFilled<int32_t>(search.tasks.count, 0);
  ForEachAsync(
      hits.count,
      [=] WS_KERNEL(int32_t hit) {
        const int32_t row = hits.rows[hit];
        const auto note = [&](uint32_t literal, uint32_t /*length*/) {
          const uint32_t clause_word = filter.triggers[literal] / 32;
          const uint32_t bit = filter.triggers[literal] % 32;
          const uint32_t word = clause_word / kMaxClauses;
          if (clause_word % kMaxClauses != 0 || search.set.units[word * 32 + bit].span == 0) return;
          const uint32_t passing = units.Of(row)[word];
          if ((passing >> bit & 1) == 0) return;
          const int32_t task = search.tasks.before[row * units.words + word] +
                               CountOnes(passing & ((1U << bit) - 1));
          AtomicMax(hit_marks + task, search.set.units[word * 32 + bit].anchored != 0
                                          ? search.rows.offsets[row + 1] - hits.positions[hit]
                                          : hits.positions[hit] + 1 - search.rows.offsets[row]);
        };
        hits.automaton.ForEachInChain(hits.terminals[hit], note);
      },
      workspace);
  return hit_marks;
}

}  // namespace

RowItems ListBits(const RowBits& bits, int32_t rows, Workspace& workspace) {
  const int32_t words = rows * bits.words;
  auto* before = workspace.Allocate<int32_t>(words + 1);
  ForEachAsync(words, [=] WS_KERNEL(int32_t i) { before[i] = CountOnes(bits.bits[i]); }, workspace);
  PrefixSumAsync(before, words, workspace);
  const int32_t count = workspace.ReadOne(before, words);
  auto* item_rows = workspace.Allocate<int32_t>(count);
  auto* indexes = workspace.Allocate<uint32_t>(count);
  ForEachAsync(
      words,
      [=] WS_KERNEL(int32_t i) {
        int32_t item = before[i];
        for (uint32_t left = bits.bits[i]; left != 0; left &= left - 1, ++item) {
          item_rows[item] = i / bits.words;
          indexes[item] = i % bits.words * 32 + LowestOne(left);
        }
      },
      workspace);
  return {item_rows, indexes, count, before, bits.words};
}

bool FindTasks(const RegexSet& set, DeviceBatch& batch, DeviceSearch& search) {
  Workspace& workspace = batch.workspace();
  const int32_t rows = batch.rows().count;
  if (int64_t{rows} * DivideUp(set.regex_count(), 32) > kMaxWordsOfBits) {
    return HandOverAll(kTooMuchWork, batch);
  }
  const uint32_t* table = workspace.Resident(set.table);
  const uint32_t* literals =
      set.literals != nullptr ? workspace.Resident(set.literals->table()) : nullptr;
  if (!workspace.ok()) return false;
  search.set = set.View(table);
  search.rows = batch.rows();
  search.pieces = batch.piece_finder();
  search.refusals = workspace.AllocateFilled<uint32_t>(search.pieces.count, 0);

  const UnitFilter filter = set.Filter(table);
  RowBits seen;
  DeviceHits hits = {};
  if (literals != nullptr) {
    hits = FindHits(*set.literals, set.literals->View(literals), batch);
    if (hits.count * set.most_triggers_per_hit > kMaxTriggers)
      return HandOverAll(kTooMuchWork, batch);
    seen = FindClausesAsync(hits, filter, rows, workspace);
  }
  const RowBits units = FindUnitsAsync(set, search, filter, seen, workspace);
  search.tasks = ListBits(units, rows, workspace);
  if (set.has_warp_units && hits.count > 0) {
    search.hit_marks = MarkHitsAsync(hits, filter, units, search, workspace);
  }
  return workspace.ok();
}

void HandOverRefused(const DeviceSearch& search, DeviceBatch& batch) {
  const std::vector<uint32_t> refusals =
      batch.workspace().Read(search.refusals, 0, search.pieces.count);
  for (size_t p = 0; p < refusals.size(); ++p) {
    if (refusals[p] != 0) HandOver(LowestOne(refusals[p]), *batch.pieces()[p]);
  }
}

bool HandOverAll(Refusal refusal, DeviceBatch& batch) {
  for (Piece* piece : batch.pieces()) HandOver(refusal, *piece);
  return false;
}

}  // namespace warpstring
