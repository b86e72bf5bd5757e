#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "warpstring/pattern_set.h"
#include "warpstring/v1/transform.pb.h"

namespace warpstring::client {

// The pattern sets that one call can send by id.
struct CallSets {
  using Steps = google::protobuf::RepeatedPtrField<v1::Step>;

  struct StepSet {
    int step = 0;
    int replace = 0;  // Its place among the replace steps, and so in TransformResponse.set_ids.
    PatternSet set;
  };

  // Deals `given` out to the replace steps that have no patterns. With `adopt`, patterns that a
  // step lists by itself become sets too.
  absl::Status SetSteps(const Steps& all, absl::Span<const PatternSet> given, bool adopt);

  std::optional<PatternSet> search;
  std::vector<StepSet> in_steps;
  // If any step has a set: all the steps, less those sets' patterns. The request then has none.
  v1::TransformRequest steps;
};

// Whether the patterns are in the message, rather than named by it.
inline bool AreListed(const v1::Patterns& patterns) {
  return patterns.id().empty() && patterns.name().empty();
}

}  // namespace warpstring::client
