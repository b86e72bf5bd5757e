#pragma once

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/output.h"

namespace warpstring::cli {

inline constexpr int kExitOk = 0;
inline constexpr int kExitNo = 1;  // No line was selected, or the server is not serving.
inline constexpr int kExitError = 2;

// Each returns the exit status, or an error that has not been reported yet.
absl::StatusOr<int> RunTransform(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunSearch(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunReplace(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunExtract(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunHash(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunWindows(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunSketch(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunMinHash(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunDedup(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunNearest(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunBench(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunInfo(const Arguments& arguments, Output& output);
absl::StatusOr<int> RunHealth(const Arguments& arguments, Output& output);

}  // namespace warpstring::cli
