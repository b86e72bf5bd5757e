#pragma once

#include "absl/status/status.h"
#include "warpstring/v1/error.pb.h"

namespace warpstring {

inline constexpr size_t kMaxErrorMessageBytes = 512;

// A failure as clients see it. The message is cut to kMaxErrorMessageBytes and made valid UTF-8,
// and an error with no reason of its own gets the name of its code.
v1::ErrorDetail ToErrorDetail(const absl::Status& error);

// The content of the status details trailer. Its message, which is also the call's, names the row.
v1::StatusDetails ToStatusDetails(const absl::Status& error);

}  // namespace warpstring
