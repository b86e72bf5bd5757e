#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace warpstring {

// What a program needs to know about an error beyond its code. It rides in the status's payload.
struct ErrorContext {
  std::string reason;  // UPPER_SNAKE_CASE, and part of the public contract.
  std::string field;
  std::optional<int64_t> row;
  std::optional<int64_t> index;
  std::optional<int64_t> needed;
};

// `message` never holds a row's bytes or its number, which changes as pieces are put together.
absl::Status MakeError(absl::StatusCode code, const std::string& message,
                       const ErrorContext& context);

absl::Status InvalidArgument(const std::string& message, const ErrorContext& context);
absl::Status LimitExceeded(const std::string& message, const ErrorContext& context);

// Empty for a status that MakeError did not make.
ErrorContext ContextOf(const absl::Status& status);

// The same error with its row, if it names one, counted from `rows_before` rows earlier.
absl::Status RebaseRow(const absl::Status& status, int64_t rows_before);

}  // namespace warpstring

#define WS_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status ws_status = (expression); !ws_status.ok()) { \
      return ws_status;                                           \
    }                                                             \
  } while (false)
