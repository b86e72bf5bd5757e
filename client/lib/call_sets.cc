#include "client/lib/call_sets.h"

#include "absl/strings/str_cat.h"

namespace warpstring::client {

absl::Status CallSets::SetSteps(const Steps& all, absl::Span<const PatternSet> given, bool adopt) {
  in_steps.clear();
  steps.Clear();
  size_t vacant = 0;
  int replace = 0;
  for (int step = 0; step < all.size(); ++step) {
    if (!all[step].has_replace()) continue;
    const v1::Replace& message = all[step].replace();
    if (!message.has_patterns()) {
      if (vacant < given.size()) in_steps.push_back({step, replace, given[vacant]});
      ++vacant;
    } else if (adopt && AreListed(message.patterns())) {
      in_steps.push_back({step, replace, PatternSet(message.patterns())});
    }
    ++replace;
  }
  if (!given.empty() && vacant != given.size()) {
    return absl::InvalidArgumentError(absl::StrCat("CallOptions::replace_sets has ", given.size(),
                                                   " sets for ", vacant,
                                                   " replace steps with `patterns` unset"));
  }
  if (in_steps.empty()) return absl::OkStatus();
  *steps.mutable_steps() = all;
  for (const StepSet& each : in_steps) {
    steps.mutable_steps(each.step)->mutable_replace()->clear_patterns();
  }
  return absl::OkStatus();
}

}  // namespace warpstring::client
