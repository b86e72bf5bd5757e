#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/core/operation.h"
#include "kernels/pipeline/host_rows.h"

namespace warpstring {

class DeviceBatch;

// Positions are bytes within the row.
struct HostMatch {
  int32_t row;
  uint32_t id;
  int32_t start;
  int32_t end;
};

// Where a capture group lies in its row.
struct GroupSpan {
  static constexpr int32_t kAbsent = -1;  // It took no part, or the pattern has no such group.

  int32_t start = kAbsent;
  int32_t end = kAbsent;
};

// The matches of a whole batch, in order, on the device. Rows count from the batch's first.
struct DeviceMatches {
  int32_t* rows = nullptr;
  uint32_t* ids = nullptr;
  int32_t* starts = nullptr;
  int32_t* ends = nullptr;
  int32_t count = 0;
  // The two halves of GroupSpan, for the groups that were asked for.
  int32_t* group_starts = nullptr;
  int32_t* group_ends = nullptr;
};

// Takes the next matches and their groups, and returns whether it wants more.
using MatchSink = absl::FunctionRef<bool(absl::Span<const HostMatch>, absl::Span<const GroupSpan>)>;

// Finds matches that do not overlap, whatever kind of patterns they are of. A match may be empty.
// Immutable.
//
// Both ways of finding also give each match's first `groups` capture groups, so group g of match m
// is entry m * groups + g - 1. Some pattern must have that many. A group lies within its match.
class Matcher {
 public:
  virtual ~Matcher() = default;

  // Equal only for matchers that do the same.
  virtual std::string Key() const = 0;

  virtual int32_t pattern_count() const = 0;

  virtual int32_t group_count(int32_t /*pattern*/) const { return 0; }

  // As Operation::expansion.
  virtual int64_t expansion() const { return 1; }

  // Gives the matches in order, a bounded number at a time, and stops early once the piece is not
  // wanted. An error names its row, and comes after the matches of all earlier rows. Matches stay
  // in order and in bounds even if the bytes change meanwhile.
  virtual absl::Status FindCpu(const HostRows& rows, const Piece& piece, int32_t groups,
                               MatchSink sink) const = 0;

  // Waits. It may hand pieces to the CPU, and then gives any valid matches for their rows.
  virtual DeviceMatches FindCuda(DeviceBatch& batch, int32_t groups) const = 0;
};

using MatcherPtr = std::shared_ptr<const Matcher>;

}  // namespace warpstring
