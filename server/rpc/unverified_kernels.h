#pragma once

#include <algorithm>

#include "absl/types/span.h"
#include "server/rpc/codecs/codec.h"

namespace warpstring {

// The one switch for kernels that have passed only in emulation, never on a GPU. A request that
// needs one runs on the CPU under every --backend. Drop a condition once its kernels have passed.
inline bool NeedsUnverifiedKernel(const Plan& plan, absl::Span<const PatternSetPtr> sets) {
  const auto replaces = [](const PatternUse& use) { return use.step.has_value(); };
  const auto beyond_plain_literals = [](const PatternSetPtr& set) {
    return set->regexes != nullptr || set->ignore_case || set->whole_word;
  };
  return plan.position_unit != PositionUnit::kBytes ||
         std::ranges::any_of(plan.patterns, replaces) ||
         std::ranges::any_of(sets, beyond_plain_literals);
}

}  // namespace warpstring
