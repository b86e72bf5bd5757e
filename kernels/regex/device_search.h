#pragma once

// The phases of a regex search on the device. A *task* is a row and a unit that has to scan it, and
// a thread or a warp takes one stretch of one task.

#include <cstdint>
#include <functional>

#include "kernels/pipeline/device_batch.h"
#include "kernels/regex/regex_set.h"
#include "kernels/search/matcher.h"

namespace warpstring {

// Some words of bits for each row.
struct RowBits {
  uint32_t* bits = nullptr;
  int32_t words = 0;

  WS_HOST_DEVICE uint32_t* Of(int32_t row) const { return bits + int64_t{row} * words; }
};

// The set bits of RowBits, by row and then by index.
struct RowItems {
  const int32_t* rows;
  const uint32_t* indexes;
  int32_t count;
  const int32_t* before;  // For each word of bits, and then the count.
  int32_t words;

  WS_HOST_DEVICE int32_t FirstOf(int32_t row) const { return before[row * words]; }
};

// Waits.
RowItems ListBits(const RowBits& bits, int32_t rows, Workspace& workspace);

// Why the device hands a piece to the CPU.
enum Refusal : uint8_t { kNeedsRe2, kTooMuchWork, kUnsettled };

struct DeviceSearch {
  RegexTables set;
  DeviceRows rows;
  PieceFinder pieces;
  uint32_t* refusals;  // For each piece, a bit for each Refusal.
  RowItems tasks;      // Their indexes are units.
  // For each task whose unit has a span: the bytes up to the end of the row's last required
  // literal, or for an anchored unit those from the last byte of its first. 0 or null if unknown.
  const int32_t* hit_marks;

  // For each task, and then in all.
  const int64_t* stretches_before;
  const int64_t* states_before;
  int32_t stretch_count;
  uint32_t* states;
  // The stretches by unit, so that a warp's threads read one table. Null leaves them as they are.
  const int32_t* order;
  int32_t thread_stretches;  // Those after them in the order get a warp each.

  uint8_t* task_matches;
  RowBits row_matches;  // One bit.
  RowBits occurring;    // By regex, if that was asked for.
};

// Finds the tasks. False if the batch is over before them, as the workspace has failed or all
// pieces have gone to the CPU.
bool FindTasks(const RegexSet& set, DeviceBatch& batch, DeviceSearch& search);

// Finds which tasks and rows match, and each stretch's true first state. False as above.
bool ScanTasks(const RegexSet& set, bool by_regex, DeviceBatch& batch, DeviceSearch& search);

// Where the groups of each match go. They must all be GroupSpan::kAbsent at first.
struct GroupSlots {
  static constexpr int32_t kUnwanted = -1;

  // By match: the slot of its first group, or kUnwanted. If null, each match has `most` in turn.
  const int32_t* firsts;
  int32_t most;
  int32_t* starts;
  int32_t* ends;
};

struct FoundMatches {
  DeviceMatches matches;
  // Walks the matches again. It is set if there are any.
  std::function<void(const GroupSlots&)> find_groups_async;
};

// All matches, or with `occurring` those of each row's lowest regex. None in refused pieces.
FoundMatches FindMatches(const DeviceSearch& search, Workspace& workspace);

// Gives the refused pieces their fallback reasons. Waits.
void HandOverRefused(const DeviceSearch& search, DeviceBatch& batch);

// Hands over all pieces, and returns false.
bool HandOverAll(Refusal refusal, DeviceBatch& batch);

}  // namespace warpstring
