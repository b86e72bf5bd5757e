// Finds the matches: a second backward scan, only of tasks that match, leaves its traces, and then
// a thread walks each stretch of each such row, once to count, once to write, and perhaps once more
// for the groups.

#include "kernels/device/primitives.h"
#include "kernels/regex/device_stretch.cuh"
#include "kernels/regex/walk.h"

namespace warpstring {
namespace {

struct Walks {
  DeviceSearch search;
  const uint32_t* only;         // By row, or null for kAnyRegex.
  const int64_t* trace_starts;  // By task.
  const int32_t* walks_before;  // By row.
  int32_t count;
  uint32_t* traces;
  uint32_t* marks;

  WS_DEVICE uint32_t Only(int32_t row) const { return only != nullptr ? only[row] : kAnyRegex; }
  // Traces start at multiples of kTraceGroup. This shift then aligns the groups that a DFA writes.
  WS_DEVICE uint32_t* TracesOf(int32_t row) const {
    return traces + (search.rows.offsets[row] + int64_t{kTraceGroup - 1}) % kTraceGroup;
  }
  // Each row has one boundary more than bytes.
  WS_DEVICE int64_t FirstMarkOf(int32_t row) const {
    return int64_t{search.rows.offsets[row]} + row;
  }
};

// One thread's share of the walks.
struct RowStretch {
  int32_t row;
  RowText text;
  Stretch stretch;
  RowTraces traces;

  WS_DEVICE RowStretch(const Walks& walks, int32_t index)
      : row(LastNotAbove(walks.walks_before, 0, walks.search.rows.count - 1, index)),
        text(TextOf(walks.search.rows, row)),
        stretch(StretchOf(index - walks.walks_before[row], text.size, kStretchSize)) {
    const RowItems& tasks = walks.search.tasks;
    const int32_t first = tasks.FirstOf(row);
    traces = {.units = tasks.indexes + first,
              .starts = walks.trace_starts + first,
              .count = tasks.FirstOf(row + 1) - first,
              .states = walks.TracesOf(row),
              .origin = 0,
              .marks = walks.marks,
              .origin_bit = walks.FirstMarkOf(row),
              .only = walks.Only(row)};
  }

  // Returns how many matches start on the way.
  WS_DEVICE int32_t CountUntil(const RegexTables& set, int32_t end, WalkState& walk) const {
    int32_t count = 0;
    WalkUntil(set, text, traces, end, walk, [&](uint32_t, int32_t) { ++count; }, [](int32_t) {});
    return count;
  }
};

WS_DEVICE bool IsRefused(const DeviceSearch& search, int32_t row) {
  return search.refusals[search.pieces.PieceOf(row)] != 0;
}

const uint32_t* FindLowestAsync(const RowBits& occurring, int32_t rows, Workspace& workspace) {
  auto* lowest = workspace.Allocate<uint32_t>(rows);
  ForEachAsync(
      rows,
      [=] WS_KERNEL(int32_t row) {
        const uint32_t* bits = occurring.Of(row);
        int32_t word = 0;
        while (word < occurring.words && bits[word] == 0) ++word;
        lowest[row] = word < occurring.words ? word * 32 + LowestOne(bits[word]) : kAnyRegex;
      },
      workspace);
  return lowest;
}

Walks PlanWalks(const DeviceSearch& search, Workspace& workspace) {
  const DeviceRows rows = search.rows;
  const RowItems tasks = search.tasks;
  const uint32_t* only = search.occurring.bits != nullptr
                             ? FindLowestAsync(search.occurring, rows.count, workspace)
                             : nullptr;
  auto* walks_before = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const bool walked = search.row_matches.bits[row] != 0 && !IsRefused(search, row);
        walks_before[row] = walked ? CountStretches(rows.Size(row), kStretchSize) : 0;
      },
      workspace);
  auto* trace_starts = workspace.Allocate<int64_t>(tasks.count + 1);
  ForEachAsync(
      tasks.count,
      [=] WS_KERNEL(int32_t task) {
        const int32_t row = tasks.rows[task];
        const uint32_t unit = tasks.indexes[task];
        const bool traced = search.task_matches[task] != 0 && walks_before[row] != 0 &&
                            (only == nullptr || search.set.regexes[only[row]].unit == unit);
        const int64_t words = (rows.Size(row) + int64_t{1}) * search.set.units[unit].state_words;
        trace_starts[task] = traced ? (DivideUp<int64_t>(words, kTraceGroup) + 1) * kTraceGroup : 0;
      },
      workspace);
  PrefixSumAsync(walks_before, rows.count, workspace);
  PrefixSumAsync(trace_starts, tasks.count, workspace);
  Walks walks = {search, only, trace_starts, walks_before,
                 workspace.ReadOne(walks_before, rows.count)};
  if (walks.count == 0) return walks;
  walks.traces = workspace.Allocate<uint32_t>(workspace.ReadOne(trace_starts, tasks.count));
  walks.marks = workspace.AllocateFilled<uint32_t>((int64_t{rows.bytes} + rows.count) / 32 + 1, 0);
  return walks;
}

struct LeaveTraces {
  Walks walks;

  template <bool kWarp>
  WS_DEVICE void Run(const DeviceSearch& search, const TaskStretch& own) const {
    const int64_t start = walks.trace_starts[own.task];
    if (start == walks.trace_starts[own.task + 1]) return;
    const uint32_t only = walks.Only(own.row);
    const int64_t first_mark = walks.FirstMarkOf(own.row);
    // Marks come in falling order, and are gathered into words.
    int64_t word = 0;
    uint32_t marks = 0;
    uint32_t* trace =
        walks.TracesOf(own.row) + start + int64_t{own.stretch.begin} * own.unit->state_words;
    own.Scan<kWarp, true>(search.set, trace, [&](int32_t at, uint32_t list) {
      if (only != kAnyRegex && !search.set.Lists(list, only)) return;
      const int64_t bit = first_mark + at;
      if (bit >> 5 != word && marks != 0) {
        AtomicOr(walks.marks + word, marks);
        marks = 0;
      }
      word = bit >> 5;
      marks |= 1U << (bit & 31);
    });
    if (marks != 0) AtomicOr(walks.marks + word, marks);
  }
};

// What each walk needs to be run again, and how many matches start before it.
struct CountedWalks {
  WalkState* entering;
  WalkState* leaving;
  int32_t* matches;

  WS_DEVICE void Run(const RegexTables& set, const RowStretch& own, int32_t index) const {
    WalkState walk = entering[index];
    matches[index] = own.CountUntil(set, own.stretch.end, walk);
    leaving[index] = walk;
  }

  // Repeats a walk, as WalkUntil, and keeps `match` at the index of the match that is under way.
  template <typename OnStart, typename OnEnd, typename OnTag = IgnoreTags>
  WS_DEVICE void Repeat(const DeviceSearch& search, const RowStretch& own, int32_t index,
                        int32_t& match, OnStart on_start, OnEnd on_end, OnTag on_tag = {}) const {
    if (IsRefused(search, own.row)) return;
    WalkState walk = entering[index];
    match = matches[index] - 1;  // One that is under way was counted where it started.
    const auto count = [&](uint32_t id, int32_t start) {
      ++match;
      on_start(id, start);
    };
    WalkUntil(search.set, own.text, own.traces, own.stretch.end, walk, count, on_end, on_tag);
  }
};

void CountAgainAsync(const Walks& walks, const CountedWalks& counted, const uint8_t* wrong,
                     Workspace& workspace) {
  ForEachAsync(
      walks.count,
      [=] WS_KERNEL(int32_t index) {
        if (wrong[index] != 0) counted.Run(walks.search.set, RowStretch(walks, index), index);
      },
      workspace);
}

CountedWalks CountMatches(const Walks& walks, Workspace& workspace) {
  const CountedWalks counted = {workspace.Allocate<WalkState>(walks.count),
                                workspace.Allocate<WalkState>(walks.count),
                                workspace.Allocate<int32_t>(walks.count + 1)};
  ForEachAsync(
      walks.count,
      [=] WS_KERNEL(int32_t index) {
        const RowStretch own(walks, index);
        WalkState guess = {.at = Max(own.stretch.begin - kRunUp, 0)};
        own.CountUntil(walks.search.set, own.stretch.begin, guess);
        counted.entering[index] = guess;
        counted.Run(walks.search.set, own, index);
      },
      workspace);
  if (walks.search.stretch_count > walks.search.tasks.count) {
    SettleStretches(
        walks.count,
        [=] WS_KERNEL(int32_t index) {
          if (RowStretch(walks, index).stretch.begin == 0) return false;
          const WalkState truer = counted.leaving[index - 1];
          const bool news = !truer.Equals(counted.entering[index]);
          counted.entering[index] = truer;
          return news;
        },
        [&](const uint8_t* wrong) { CountAgainAsync(walks, counted, wrong, workspace); },
        [=] WS_KERNEL(int32_t index) {
          Refuse(walks.search, RowStretch(walks, index).row, kUnsettled);
        },
        workspace);
    ForEachAsync(
        walks.count,
        [=] WS_KERNEL(int32_t index) {
          if (IsRefused(walks.search, RowStretch(walks, index).row)) counted.matches[index] = 0;
        },
        workspace);
  }
  PrefixSumAsync(counted.matches, walks.count, workspace);
  return counted;
}

DeviceMatches WriteMatches(const Walks& walks, const CountedWalks& counted, Workspace& workspace) {
  const int32_t count = workspace.ReadOne(counted.matches, walks.count);
  const DeviceMatches matches = {
      workspace.Allocate<int32_t>(count), workspace.Allocate<uint32_t>(count),
      workspace.Allocate<int32_t>(count), workspace.Allocate<int32_t>(count), count};
  ForEachAsync(
      walks.count,
      [=] WS_KERNEL(int32_t index) {
        const RowStretch own(walks, index);
        int32_t match = 0;
        counted.Repeat(
            walks.search, own, index, match,
            [&](uint32_t id, int32_t start) {
              matches.rows[match] = own.row;
              matches.ids[match] = id;
              matches.starts[match] = start;
            },
            [&](int32_t end) { matches.ends[match] = end; });
      },
      workspace);
  return matches;
}

// A group's bound is where its tag was last passed, which is the highest such boundary. So the
// stretches of a long match need no order among themselves.
void WriteGroupsAsync(const Walks& walks, const CountedWalks& counted, const GroupSlots& slots,
                      Workspace& workspace) {
  ForEachAsync(
      walks.count,
      [=] WS_KERNEL(int32_t index) {
        int32_t match = 0;
        counted.Repeat(
            walks.search, RowStretch(walks, index), index, match, [](uint32_t, int32_t) {},
            [](int32_t) {},
            [&](uint32_t bound, int32_t at) {
              const auto group = static_cast<int32_t>(bound / 2);
              const int32_t first =
                  slots.firsts != nullptr ? slots.firsts[match] : match * slots.most;
              if (first == GroupSlots::kUnwanted || group >= slots.most) return;
              AtomicMax((bound % 2 == 0 ? slots.starts : slots.ends) + first + group, at);
            });
      },
      workspace);
}

}  // namespace

FoundMatches FindMatches(const DeviceSearch& search, Workspace& workspace) {
  const Walks walks = PlanWalks(search, workspace);
  if (walks.count == 0) return {};
  ScanStretchesAsync(search, LeaveTraces{walks}, nullptr, workspace);
  const CountedWalks counted = CountMatches(walks, workspace);
  return {WriteMatches(walks, counted, workspace), [=, &workspace](const GroupSlots& slots) {
            WriteGroupsAsync(walks, counted, slots, workspace);
          }};
}

}  // namespace warpstring
