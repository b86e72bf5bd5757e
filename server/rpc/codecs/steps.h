#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "google/protobuf/repeated_ptr_field.h"
#include "server/rpc/codecs/codec.h"
#include "warpstring/v1/steps.pb.h"

namespace warpstring {

// Starts the plan of a request on rows. A step's error has its index, and a field such as
// "steps.translate.table". If `last` is an error, so is the result.
absl::StatusOr<Plan> PlanSteps(const google::protobuf::RepeatedPtrField<v1::Step>& steps,
                               absl::StatusOr<StagePtr> last);

// An error about a use's patterns, whose field starts with "patterns", as its request should hear
// it. In a step the index is the step's, unless one pattern is at fault: then it stays that
// pattern's, and the field names the step, as in "steps[2].replace.patterns".
absl::Status AboutPatterns(std::optional<int> step, const absl::Status& error);

}  // namespace warpstring
