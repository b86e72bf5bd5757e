#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "kernels/regex/regex_set.h"
#include "kernels/regex/scan.h"

namespace warpstring {

// Takes a match's regex, start and end, and returns whether it wants more.
using OnMatch = absl::FunctionRef<bool(uint32_t, int32_t, int32_t)>;

// Runs some of a set's regexes with RE2, for one thread. The rows' bytes must not change meanwhile.
class Re2Search {
 public:
  explicit Re2Search(const RegexSet& set) : set_(set) {}

  bool Occurs(uint32_t id, const RowText& row);

  // The matches of the regexes `ids`, which ascend, as if they were joined by `|`. RE2 starts anew
  // for each, and may run its whole program over the rest of the row each time. So each start
  // first asks spend(steps) for that much, and a refusal ends the search.
  void FindAll(absl::Span<const uint32_t> ids, const RowText& row,
               absl::FunctionRef<bool(int64_t)> spend, OnMatch on_match);

  // Fills in the first groups of a match that FindAll gave.
  void FindGroups(uint32_t id, const RowText& row, int32_t start, int32_t end,
                  absl::Span<GroupSpan> groups);

 private:
  const re2::RE2& Program(uint32_t id);

  const RegexSet& set_;
  absl::flat_hash_map<uint32_t, Re2Program> compiled_;
  int64_t compiled_bytes_ = 0;
};

}  // namespace warpstring
