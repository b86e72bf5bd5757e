#pragma once

#include "absl/status/statusor.h"
#include "server/patterns/pattern_set.h"
#include "warpstring/v1/patterns.pb.h"

namespace warpstring {

// Validates the message, which must have passed CheckAllKnown.
absl::StatusOr<PatternSource> DecodePatterns(const v1::Patterns& patterns);

}  // namespace warpstring
