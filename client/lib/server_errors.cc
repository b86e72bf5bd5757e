#include "client/lib/server_errors.h"

#include <optional>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "warpstring/error_detail.h"

namespace warpstring::client {

absl::Status DetailedError(absl::StatusCode code, const std::string& message,
                           v1::ErrorDetail detail) {
  detail.set_code(static_cast<int>(code));
  detail.set_message(message);
  absl::Status status(
      code, detail.has_row() ? absl::StrCat("row ", detail.row(), ": ", message) : message);
  status.SetPayload(kErrorDetailUrl, absl::Cord(detail.SerializeAsString()));
  return status;
}

bool HasReason(const absl::Status& status, std::string_view reason) {
  if (status.ok()) return false;
  const std::optional<v1::ErrorDetail> detail = GetErrorDetail(status);
  return detail.has_value() && detail->reason() == reason;
}

bool IsTooLarge(const absl::Status& status) {
  if (!absl::IsResourceExhausted(status)) return false;
  const std::optional<v1::ErrorDetail> detail = GetErrorDetail(status);
  // gRPC refuses a request far over the limit by itself, and a proxy uses the code for rate limits.
  if (!detail.has_value()) return absl::StrContains(status.message(), "larger than");
  const std::string& reason = detail->reason();
  return reason == "REQUEST_TOO_LARGE" || reason == "RESPONSE_TOO_LARGE" ||
         reason == "INTERMEDIATE_TOO_LARGE" || reason == "REQUEST_TOO_COSTLY" ||
         detail->field() == "shared_output";
}

bool BlamesCandidates(const absl::Status& status) {
  const std::optional<v1::ErrorDetail> detail = GetErrorDetail(status);
  return detail.has_value() && detail->field().starts_with("candidates");
}

absl::Status BlameFirstRow(const absl::Status& status) {
  std::optional<v1::ErrorDetail> detail = GetErrorDetail(status);
  if (!detail.has_value()) {
    detail.emplace().set_reason("REQUEST_TOO_LARGE");
    detail->set_message(
        absl::StrCat("the row does not fit the server's --max-request-bytes: ", status.message()));
  }
  detail->set_row(0);
  return DetailedError(status.code(), detail->message(), *detail);
}

absl::Status ShiftRow(const absl::Status& status, int64_t rows) {
  std::optional<v1::ErrorDetail> detail = GetErrorDetail(status);
  if (!detail.has_value() || !detail->has_row()) return status;
  detail->set_row(detail->row() + rows);
  return DetailedError(status.code(), detail->message(), *detail);
}

}  // namespace warpstring::client
