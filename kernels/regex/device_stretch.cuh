#pragma once

// A long row is searched in parallel by guessing. Each stretch starts from the state that a short
// run-up gives. Then each is compared with the state that its neighbour really ended in, and run
// again if that differs. Most automata forget within the run-up, and one round is the end of it.

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/device/launch.cuh"
#include "kernels/regex/device_search.h"
#include "kernels/regex/scan.h"
#include "kernels/regex/warp_scan.cuh"

namespace warpstring {

// Rows of 1 KiB, and a little more, are one stretch.
inline constexpr int32_t kStretchSize = TileSize(1280, 20);
inline constexpr int32_t kRunUp = TileSize(64, 3);
// Each round settles at least one more stretch of a row.
inline constexpr int kMaxRounds = TileSize(16, 48);

WS_DEVICE RowText TextOf(const DeviceRows& rows, int32_t row) {
  return {rows.data + rows.offsets[row], rows.Size(row)};
}

WS_DEVICE void Refuse(const DeviceSearch& search, int32_t row, Refusal refusal) {
  AtomicOr(search.refusals + search.pieces.PieceOf(row), 1U << refusal);
}

// Many threads set the same bit, and reading first spares most of them the queue at its address.
WS_DEVICE void SetBit(uint32_t* bits, int64_t index) {
  const uint32_t bit = 1U << (index & 31);
  if ((bits[index >> 5] & bit) == 0) AtomicOr(bits + (index >> 5), bit);
}

// One thread's or warp's share of a scan.
struct TaskStretch {
  // The state on entering, the one on leaving, and scratch space.
  static constexpr int64_t kStates = 3;

  int32_t task;
  int32_t row;
  const Unit* unit;
  RowText text;
  Stretch stretch;
  uint32_t* entering;

  WS_DEVICE TaskStretch(const DeviceSearch& search, int32_t index)
      : task(search.stretch_count == search.tasks.count
                 ? index
                 : LastNotAbove(search.stretches_before, 0, search.tasks.count - 1, index)),
        row(search.tasks.rows[task]),
        unit(search.set.units + search.tasks.indexes[task]),
        text(TextOf(search.rows, row)) {
    const auto number = static_cast<int32_t>(index - search.stretches_before[task]);
    stretch = StretchOf(number, text.size, kStretchSize);
    entering = search.states + search.states_before[task] + number * kStates * unit->state_words;
  }

  WS_DEVICE uint32_t* leaving() const { return entering + unit->state_words; }

  WS_DEVICE bool is_whole_row() const { return stretch.size() > text.size; }

  template <bool kWarp, bool kTrace, typename OnStart>
  WS_DEVICE void ScanPart(const RegexTables& set, Stretch part, uint32_t* state, uint32_t* trace,
                          OnStart on_start) const {
    if constexpr (kWarp) {
      ScanInWarp<kTrace>(set, *unit, text, part, false, state, trace, on_start);
    } else {
      ScanStretch<kTrace>(set, *unit, text, part, state, trace, on_start);
    }
  }

  template <bool kWarp, bool kTrace, typename OnStart>
  WS_DEVICE void Scan(const RegexTables& set, uint32_t* trace, OnStart on_start) const {
    CopyWords(entering, unit->state_words, leaving());
    ScanPart<kWarp, kTrace>(set, stretch, leaving(), trace, on_start);
  }
};

template <bool kWarp, typename Job>
struct JobInOrder {
  DeviceSearch search;
  Job job;
  const uint8_t* wanted;

  WS_DEVICE void operator()(int32_t turn) const {
    if (kWarp) turn += search.thread_stretches;
    const int32_t index = search.order != nullptr ? search.order[turn] : turn;
    if (wanted != nullptr && wanted[index] == 0) return;
    job.template Run<kWarp>(search, TaskStretch(search, index));
  }
};

// Calls job.Run<kWarp>(search, stretch) for each stretch, or each that is `wanted`. In a warp every
// lane makes the call, so its effects must bear repeating.
template <typename Job>
void ScanStretchesAsync(const DeviceSearch& search, const Job& job, const uint8_t* wanted,
                        Workspace& workspace) {
  ForEachAsync(search.thread_stretches, JobInOrder<false, Job>{search, job, wanted}, workspace);
  ForEachWarpAsync(search.stretch_count - search.thread_stretches,
                   JobInOrder<true, Job>{search, job, wanted}, workspace);
}

// Follows a first run of `count` stretches. correct(index) gives a stretch its neighbour's state
// and returns whether that was news; rerun(wrong), on the host, runs those from there;
// give_up(index) ends the attempt.
template <typename Correct, typename GiveUp>
void SettleStretches(int32_t count, const Correct& correct,
                     absl::FunctionRef<void(const uint8_t*)> rerun, const GiveUp& give_up,
                     Workspace& workspace) {
  auto* wrong = workspace.Allocate<uint8_t>(count);
  auto* any_wrong = workspace.AllocateFilled<uint32_t>(kMaxRounds, 0);
  for (int round = 0; round < kMaxRounds; ++round) {
    ForEachAsync(
        count,
        [=] WS_KERNEL(int32_t index) {
          wrong[index] = correct(index) ? 1 : 0;
          if (wrong[index] != 0) SetBit(any_wrong + round, 0);
        },
        workspace);
    if (workspace.ReadOne(any_wrong, round) == 0) return;
    if (round + 1 < kMaxRounds) rerun(wrong);
  }
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t index) {
        if (wrong[index] != 0) give_up(index);
      },
      workspace);
}

}  // namespace warpstring
