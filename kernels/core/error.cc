#include "kernels/core/error.h"

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace warpstring {
namespace {

constexpr char kReason[] = "warpstring/reason";
constexpr char kField[] = "warpstring/field";
constexpr char kRow[] = "warpstring/row";
constexpr char kIndex[] = "warpstring/index";
constexpr char kNeeded[] = "warpstring/needed";

void SetNumber(absl::Status& status, const char* key, std::optional<int64_t> value) {
  if (value) status.SetPayload(key, absl::Cord(absl::StrCat(*value)));
}

std::string GetText(const absl::Status& status, const char* key) {
  return std::string(status.GetPayload(key).value_or(absl::Cord()));
}

std::optional<int64_t> GetNumber(const absl::Status& status, const char* key) {
  int64_t value = 0;
  if (!absl::SimpleAtoi(GetText(status, key), &value)) return std::nullopt;
  return value;
}

}  // namespace

absl::Status MakeError(absl::StatusCode code, const std::string& message,
                       const ErrorContext& context) {
  absl::Status status(code, message);
  status.SetPayload(kReason, absl::Cord(context.reason));
  status.SetPayload(kField, absl::Cord(context.field));
  SetNumber(status, kRow, context.row);
  SetNumber(status, kIndex, context.index);
  SetNumber(status, kNeeded, context.needed);
  return status;
}

absl::Status InvalidArgument(const std::string& message, const ErrorContext& context) {
  return MakeError(absl::StatusCode::kInvalidArgument, message, context);
}

absl::Status LimitExceeded(const std::string& message, const ErrorContext& context) {
  return MakeError(absl::StatusCode::kResourceExhausted, message, context);
}

ErrorContext ContextOf(const absl::Status& status) {
  return {.reason = GetText(status, kReason),
          .field = GetText(status, kField),
          .row = GetNumber(status, kRow),
          .index = GetNumber(status, kIndex),
          .needed = GetNumber(status, kNeeded)};
}

absl::Status RebaseRow(const absl::Status& status, int64_t rows_before) {
  absl::Status rebased = status;
  if (const auto row = GetNumber(status, kRow)) SetNumber(rebased, kRow, *row + rows_before);
  return rebased;
}

}  // namespace warpstring
