#pragma once

#include <cstdint>
#include <memory>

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
  // for each, and may read the rest of the row each time. So this gives up, and returns false, once
  // it has used a nanosecond of the thread's time for each step that the row is allowed.
  bool FindAll(absl::Span<const uint32_t> ids, const RowText& row, OnMatch on_match);

 private:
  const re2::RE2& Program(uint32_t id);

  const RegexSet& set_;
  absl::flat_hash_map<uint32_t, std::shared_ptr<const re2::RE2>> compiled_;
};

}  // namespace warpstring
