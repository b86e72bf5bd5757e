#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kernels/core/operation.h"
#include "kernels/regex/host_filter.h"
#include "kernels/regex/nfa_cache.h"
#include "kernels/regex/re2_search.h"
#include "kernels/regex/walk.h"

namespace warpstring {

// The most times that any report scans a byte with one unit.
inline constexpr int64_t kMaxScansOfAByte = 3;

// Searches a piece's rows on the CPU, one at a time. What it is given must outlive it, and a
// thread has only one at a time.
class RowSearch {
 public:
  // It finds up to `most_groups` groups of each match.
  RowSearch(const RegexSet& set, const HostRows& rows, const Piece& piece, int32_t most_groups);

  // Moves to the next row that may match. False at the end, after an error, or once the piece is
  // not wanted. What the row before gave then means nothing.
  bool Next();
  int32_t row() const { return filter_.row(); }
  const absl::Status& status() const { return status_; }

  bool AnyOccurs();
  // Ascending, and valid until the next call.
  const std::vector<uint32_t>& OccurringRegexes();
  // `only` is a regex that occurs in the row, or kAnyRegex.
  void FindMatches(uint32_t only, OnMatch on_match);
  // During on_match: the match's groups, as far as its regex has them.
  absl::Span<const GroupSpan> groups() const { return groups_; }

 private:
  // Counts work against the row's limit, and returns whether to go on.
  bool Spend(int64_t steps);
  bool OccursWithRe2(const Unit& unit);
  void FindOccurring(bool one_is_enough);
  void KeepUnitsThatMatch(int32_t stretch_size);
  void TraceStretch(int32_t index, int32_t stretch_size, uint32_t only);
  void FindMatchesWithRe2(uint32_t only, OnMatch on_match);
  // Returns whether more matches are wanted.
  bool Walk(const RowTraces& traces, int32_t end, OnMatch on_match);
  // Makes them all absent, and returns how many there are.
  int32_t ClearGroups(uint32_t id);
  uint32_t* StartState(const Unit& unit);
  // As ScanStretch, for a caller that asks only which regexes start, and not where.
  template <typename OnList>
  int64_t ScanForLists(const Unit& unit, Stretch stretch, uint32_t* state, OnList on_list);

  const RegexSet& set_;
  const RegexTables tables_;
  const HostRows& rows_;
  const Piece& piece_;
  const int32_t most_groups_;
  HostFilter filter_;
  Re2Search re2_;
  NfaCache& cache_;

  RowText text_ = {};
  std::string own_text_;  // Where text_ lies once RE2 has needed it.
  bool copied_ = false;
  int64_t steps_ = 0;
  bool stopped_ = false;
  absl::Status status_;

  std::vector<uint32_t> state_;
  std::vector<uint32_t> occurring_;
  std::vector<bool> is_occurring_;  // By id.
  std::vector<uint32_t> units_;     // Those whose matches are being found.
  // For a row of several stretches: each unit's state on entering each, from the last.
  std::vector<uint32_t> checkpoints_;
  std::vector<int64_t> trace_starts_;
  std::vector<uint32_t> traces_;
  std::vector<uint32_t> marks_;

  WalkState walk_;
  HostMatch match_ = {};  // The one that is under way.
  std::vector<GroupSpan> groups_;
};

}  // namespace warpstring
