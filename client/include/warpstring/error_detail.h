#pragma once

#include <optional>

#include "absl/status/status.h"
#include "warpstring/v1/error.pb.h"

namespace warpstring::client {

// The key of the status payload that holds a serialized ErrorDetail.
inline constexpr char kErrorDetailUrl[] = "type.googleapis.com/warpstring.v1.ErrorDetail";

// Why a request was refused, with its row counted within the caller's input. Empty for an error
// that is not about the request, such as a missing server or a timeout.
std::optional<v1::ErrorDetail> GetErrorDetail(const absl::Status& status);

}  // namespace warpstring::client
