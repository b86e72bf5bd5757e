#pragma once

#include <optional>

#include "absl/status/status.h"
#include "warpstring/v1/error.pb.h"

namespace warpstring::client {

// The key of the status payload that holds a serialized ErrorDetail.
inline constexpr char kErrorDetailUrl[] = "type.googleapis.com/warpstring.v1.ErrorDetail";

// What the server said about a failed call. Empty for an error that arose elsewhere, such as a
// missing server or a timeout.
std::optional<v1::ErrorDetail> GetErrorDetail(const absl::Status& status);

}  // namespace warpstring::client
