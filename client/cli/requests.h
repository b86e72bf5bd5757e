#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/pattern_list.h"
#include "warpstring/v1/distance.pb.h"
#include "warpstring/v1/hash.pb.h"
#include "warpstring/v1/min_hash.pb.h"

namespace warpstring::cli {

// The request that a command's options give, without rows or steps.
absl::StatusOr<v1::HashRequest> MakeHashRequest(const Arguments& arguments);
absl::StatusOr<v1::HashWindowsRequest> MakeWindowsRequest(const Arguments& arguments);
absl::StatusOr<v1::MinHashRequest> MakeMinHashRequest(const Arguments& arguments);
// Reads the candidates. `lines`, unless it is null, gets the line number of each.
absl::StatusOr<v1::NearestRequest> MakeNearestRequest(const Arguments& arguments,
                                                      std::vector<int64_t>* lines = nullptr);

// The step that `replace`'s options give for these patterns. Its own `patterns` is unset, unless
// they are a named set.
absl::StatusOr<v1::Step> MakeReplaceStep(const Arguments& arguments, const PatternList& patterns);

}  // namespace warpstring::cli
