#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "warpstring/v1/error.pb.h"

namespace warpstring::client {

// An error as the server would word it. The code and the message of `detail` are filled in.
absl::Status DetailedError(absl::StatusCode code, const std::string& message,
                           v1::ErrorDetail detail);

bool HasReason(const absl::Status& status, std::string_view reason);

// Whether fewer rows might succeed.
bool IsTooLarge(const absl::Status& status);

// Whether the error's row, if it has one, is among Nearest's candidates rather than in the input.
bool BlamesCandidates(const absl::Status& status);

// Blames an error that IsTooLarge on the request's only row.
absl::Status BlameFirstRow(const absl::Status& status);

// Adds `rows` to the error's row, if it has one.
absl::Status ShiftRow(const absl::Status& status, int64_t rows);

}  // namespace warpstring::client
