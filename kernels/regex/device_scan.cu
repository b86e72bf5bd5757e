// The first backward scan, which finds what occurs where. A guessed state is always a subset of the
// true one, so whatever a stretch finds in an early round is really there.

#include "kernels/device/primitives.h"
#include "kernels/regex/device_order.h"
#include "kernels/regex/device_stretch.cuh"

namespace warpstring {
namespace {

// About a tenth of a second. Only rows far longer than a piece come near it.
constexpr int64_t kMaxBatchSteps = int64_t{1} << 35;
constexpr int64_t kMaxStateWords = int64_t{1} << 29;

template <bool kWarp>
WS_DEVICE void GuessEnteringState(const RegexTables& set, const TaskStretch& own) {
  int32_t from = Min(own.stretch.end - 1 + kRunUp, own.text.size);
  while (!set.binary && own.text.InsideCharacter(from)) ++from;
  SetIdle(*own.unit, own.text, from, own.entering);
  if (from < own.stretch.end) return;
  own.ScanPart<kWarp, false>(set, {own.stretch.end, from + 1}, own.entering, nullptr,
                             [](int32_t /*at*/, uint32_t /*list*/) {});
}

// A boundary at least `characters` after `at`, or the row's end.
WS_DEVICE int32_t BoundaryAfter(const RegexTables& set, const RowText& row, int32_t at,
                                int32_t characters) {
  if (characters >= row.size - at) return row.size;
  for (; at < row.size && characters > 0; ++at) {
    while (characters > 8 && row.size - at > 8 &&
           reinterpret_cast<uintptr_t>(row.data + at) % 8 == 0 &&
           (LoadAligned<uint64_t>(row.data + at, 0) & 0x8080808080808080) == 0) {
      at += 8;
      characters -= 8;
    }
    characters -= set.binary || (row.data[at] & 0xc0) != 0x80 ? 1 : 0;
  }
  while (!set.binary && row.InsideCharacter(at)) ++at;
  return at;
}

// If the row has a match, one ends by this boundary. A match holds a required literal, and may
// have to start the row.
WS_DEVICE int32_t LastBoundaryNeeded(const DeviceSearch& search, const TaskStretch& own) {
  const auto span = static_cast<int32_t>(own.unit->span);
  if (span == 0) return own.text.size;
  const int32_t mark = search.hit_marks != nullptr ? search.hit_marks[own.task] : 0;
  if (own.unit->anchored == 0) {
    return mark != 0 ? BoundaryAfter(search.set, own.text, mark, span) : own.text.size;
  }
  const int32_t reach = BoundaryAfter(search.set, own.text, 0, span);
  return mark != 0 && own.text.size - mark >= reach ? 0 : reach;
}

// No other stretch needs a whole row's last state, so this reads no more of it than it must.
template <bool kWarp, typename OnStart>
WS_DEVICE void ScanWholeRow(const DeviceSearch& search, const TaskStretch& own, OnStart on_start) {
  const Stretch needed = {0, LastBoundaryNeeded(search, own) + 1};
  SetIdle(*own.unit, own.text, needed.end - 1, own.leaving());
  if constexpr (kWarp) {
    ScanInWarp<false>(search.set, *own.unit, own.text, needed, /*one_is_enough=*/true,
                      own.leaving(), nullptr, on_start);
  } else {
    own.ScanPart<false, false>(search.set, needed, own.leaving(), nullptr, on_start);
  }
}

struct NoteOccurring {
  bool first_round;

  template <bool kWarp>
  WS_DEVICE void Run(const DeviceSearch& search, const TaskStretch& own) const {
    if (first_round) GuessEnteringState<kWarp>(search.set, own);
    uint32_t last_list = kNoRegexes;
    const auto note = [&](int32_t /*at*/, uint32_t list) {
      if (list != last_list && search.occurring.bits != nullptr) {
        search.set.ForEachIn(list, [&](uint32_t id) { SetBit(search.occurring.Of(own.row), id); });
      }
      last_list = list;
    };
    if (own.is_whole_row()) {
      ScanWholeRow<kWarp>(search, own, note);
    } else {
      own.Scan<kWarp, false>(search.set, nullptr, note);
    }
    if (last_list == kNoRegexes) return;
    search.task_matches[own.task] = 1;
    search.row_matches.bits[own.row] = 1;
  }
};

// Takes over the state in which the stretch after this one ended.
WS_DEVICE bool CorrectEnteringState(const TaskStretch& own) {
  if (own.stretch.end > own.text.size) return false;
  const uint32_t words = own.unit->state_words;
  const uint32_t* truer = own.leaving() + TaskStretch::kStates * words;
  uint32_t difference = 0;
  for (uint32_t w = 0; w < words; ++w) difference |= own.entering[w] ^ truer[w];
  CopyWords(truer, words, own.entering);
  return difference != 0;
}

struct Totals {
  int64_t stretches = 0;
  int64_t state_words = 0;
  int64_t most_steps = 0;
  int64_t thread_stretches = 0;
};

Totals CountStretchesOfTasks(DeviceSearch& search, const UnitBuckets& buckets,
                             Workspace& workspace) {
  const RowItems tasks = search.tasks;
  const DeviceRows rows = search.rows;
  const Unit* units = search.set.units;
  auto* stretches = workspace.Allocate<int64_t>(tasks.count + 1);
  auto* states = workspace.Allocate<int64_t>(tasks.count + 1);
  auto* steps = workspace.Allocate<int64_t>(tasks.count + 1);
  ForEachAsync(
      tasks.count,
      [=] WS_KERNEL(int32_t task) {
        const int32_t bytes = rows.Size(tasks.rows[task]);
        const Unit& unit = units[tasks.indexes[task]];
        stretches[task] = CountStretches(bytes, kStretchSize);
        states[task] = stretches[task] * TaskStretch::kStates * unit.state_words;
        steps[task] = (bytes + int64_t{1}) * unit.cost;
      },
      workspace);
  for (int64_t* counts : {stretches, states, steps}) PrefixSumAsync(counts, tasks.count, workspace);
  search.stretches_before = stretches;
  search.states_before = states;
  Column totals;
  for (const int64_t* sums : {stretches, states, steps}) {
    workspace.DownloadAsync(sums, tasks.count, 1, totals);
  }
  if (buckets.starts != nullptr) {
    workspace.DownloadAsync(buckets.starts, buckets.unit_count, 1, totals);
  }
  workspace.Wait();
  if (!workspace.ok()) return {};
  const absl::Span<const int64_t> values = Values<int64_t>(totals);
  return {values[0], values[1], values[2], values[buckets.starts != nullptr ? 3 : 0]};
}

void RunScan(const DeviceSearch& search, Workspace& workspace) {
  ScanStretchesAsync(search, NoteOccurring{.first_round = true}, nullptr, workspace);
  if (search.stretch_count == search.tasks.count) return;
  SettleStretches(
      search.stretch_count,
      [=] WS_KERNEL(int32_t index) { return CorrectEnteringState(TaskStretch(search, index)); },
      [&](const uint8_t* wrong) {
        ScanStretchesAsync(search, NoteOccurring{.first_round = false}, wrong, workspace);
      },
      [=] WS_KERNEL(int32_t index) { Refuse(search, TaskStretch(search, index).row, kUnsettled); },
      workspace);
}

}  // namespace

bool ScanTasks(const RegexSet& set, bool by_regex, DeviceBatch& batch, DeviceSearch& search) {
  Workspace& workspace = batch.workspace();
  const UnitBuckets buckets = CountByUnitAsync(set, search, workspace);
  const Totals totals = CountStretchesOfTasks(search, buckets, workspace);
  if (totals.state_words > kMaxStateWords || totals.most_steps > kMaxBatchSteps)
    return HandOverAll(kTooMuchWork, batch);
  const int64_t rows = search.rows.count;
  search.stretch_count = static_cast<int32_t>(totals.stretches);
  search.states = workspace.Allocate<uint32_t>(totals.state_words);
  search.thread_stretches = static_cast<int32_t>(totals.thread_stretches);
  search.order = OrderStretchesAsync(search, buckets, workspace);
  search.task_matches = workspace.AllocateFilled<uint8_t>(search.tasks.count, 0);
  search.row_matches = {workspace.AllocateFilled<uint32_t>(rows, 0), 1};
  if (by_regex) {
    const int32_t words = DivideUp(set.regex_count(), 32);
    search.occurring = {workspace.AllocateFilled<uint32_t>(rows * words, 0), words};
  }
  RunScan(search, workspace);
  return workspace.ok();
}

}  // namespace warpstring
