#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/patterns/pattern_set.h"

namespace warpstring {

// Reads a Patterns message in protobuf's JSON form, with the checks that a request's would get. It
// must hold the patterns themselves, not an id or a name.
absl::StatusOr<PatternSpec> ParsePatternFile(const std::string& text);

// Moves the index of a bad pattern into the message, which is all that the log shows.
absl::Status WithPatternIndex(const absl::Status& status);

}  // namespace warpstring
