// The first backward scan, which finds what occurs where. A guessed state is always a subset of the
// true one, so whatever a stretch finds in an early round is really there.

#include "kernels/device/primitives.h"
#include "kernels/regex/device_stretch.cuh"

namespace warpstring {
namespace {

// About a tenth of a second. Only rows far longer than a piece come near it.
constexpr int64_t kMaxBatchSteps = int64_t{1} << 35;
constexpr int64_t kMaxStateWords = int64_t{1} << 29;

WS_DEVICE void GuessEnteringState(const RegexTables& set, const TaskStretch& own) {
  int32_t from = Min(own.stretch.end - 1 + kRunUp, own.text.size);
  while (!set.binary && own.text.InsideCharacter(from)) ++from;
  SetIdle(*own.unit, own.text, from, own.entering);
  ScanStretch<false>(set, *own.unit, own.text, {own.stretch.end, from + 1}, own.entering, nullptr,
                     [](int32_t /*at*/, uint32_t /*list*/) {});
}

WS_DEVICE void NoteOccurring(const DeviceSearch& search, const TaskStretch& own) {
  uint32_t last_list = kNoRegexes;
  own.Scan<false>(search.set, nullptr, [&](int32_t /*at*/, uint32_t list) {
    if (list != last_list && search.occurring.bits != nullptr) {
      search.set.ForEachIn(list, [&](uint32_t id) { SetBit(search.occurring.Of(own.row), id); });
    }
    last_list = list;
  });
  if (last_list == kNoRegexes) return;
  search.task_matches[own.task] = 1;
  search.row_matches.bits[own.row] = 1;
}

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
};

Totals CountStretchesOfTasks(DeviceSearch& search, Workspace& workspace) {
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
  workspace.Wait();
  if (!workspace.ok()) return {};
  const absl::Span<const int64_t> values = Values<int64_t>(totals);
  return {values[0], values[1], values[2]};
}

void RunScan(const DeviceSearch& search, Workspace& workspace) {
  ForEachAsync(
      search.stretch_count,
      [=] WS_KERNEL(int32_t index) {
        const TaskStretch own(search, index);
        GuessEnteringState(search.set, own);
        NoteOccurring(search, own);
      },
      workspace);
  if (search.stretch_count == search.tasks.count) return;
  SettleStretches(
      search.stretch_count,
      [=] WS_KERNEL(int32_t index) { return CorrectEnteringState(TaskStretch(search, index)); },
      [=] WS_KERNEL(int32_t index) { NoteOccurring(search, TaskStretch(search, index)); },
      [=] WS_KERNEL(int32_t index) { Refuse(search, TaskStretch(search, index).row, kUnsettled); },
      workspace);
}

}  // namespace

bool ScanTasks(const RegexSet& set, bool by_regex, DeviceBatch& batch, DeviceSearch& search) {
  Workspace& workspace = batch.workspace();
  const Totals totals = CountStretchesOfTasks(search, workspace);
  if (totals.state_words > kMaxStateWords || totals.most_steps > kMaxBatchSteps)
    return HandOverAll(kTooMuchWork, batch);
  const int64_t rows = search.rows.count;
  search.stretch_count = static_cast<int32_t>(totals.stretches);
  search.states = workspace.Allocate<uint32_t>(totals.state_words);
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
