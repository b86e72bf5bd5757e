#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "warpstring/v1/steps.pb.h"

namespace warpstring::cli {

// Reads the value of one --step, such as "move-bits=8,3,-3". An error quotes it and says what to
// write instead.
absl::StatusOr<v1::Step> ParseStep(const std::string& text);

}  // namespace warpstring::cli
