#pragma once

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/pattern_list.h"
#include "warpstring/v1/hash.pb.h"

namespace warpstring::cli {

// The request that a command's options give, without rows or steps.
absl::StatusOr<v1::HashRequest> MakeHashRequest(const Arguments& arguments);
absl::StatusOr<v1::HashWindowsRequest> MakeWindowsRequest(const Arguments& arguments);

// The step that --with or --mask gives for these patterns, with its own `patterns` left unset.
absl::StatusOr<v1::Step> MakeReplaceStep(const Arguments& arguments, const PatternList& patterns);

}  // namespace warpstring::cli
