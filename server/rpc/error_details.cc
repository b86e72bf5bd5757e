#include "server/rpc/error_details.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/utf8.h"

namespace warpstring {
namespace {

// Clients drop a trailer of more than a few KiB, and cannot parse a string that is not UTF-8.
std::string Sendable(absl::string_view message) {
  std::string text(message.substr(0, kMaxErrorMessageBytes));
  for (size_t at = 0; (at += ValidUtf8Bytes(std::string_view(text).substr(at))) < text.size();) {
    text[at] = '?';
  }
  return text;
}

}  // namespace

v1::ErrorDetail ToErrorDetail(const absl::Status& error) {
  const ErrorContext context = ContextOf(error);
  v1::ErrorDetail detail;
  detail.set_code(static_cast<int>(error.code()));
  detail.set_message(Sendable(error.message()));
  detail.set_reason(context.reason.empty() ? absl::StatusCodeToString(error.code())
                                           : context.reason);
  detail.set_field(context.field);
  if (context.row) detail.set_row(*context.row);
  if (context.index) detail.set_index(*context.index);
  if (context.needed) detail.set_needed(*context.needed);
  return detail;
}

v1::StatusDetails ToStatusDetails(const absl::Status& error) {
  const v1::ErrorDetail detail = ToErrorDetail(error);
  v1::StatusDetails status;
  status.set_code(detail.code());
  status.set_message(detail.has_row() ? absl::StrCat("row ", detail.row(), ": ", detail.message())
                                      : detail.message());
  google::protobuf::Any& packed = *status.add_details();
  packed.set_type_url(absl::StrCat("type.googleapis.com/", detail.GetTypeName()));
  packed.set_value(detail.SerializeAsString());
  return status;
}

}  // namespace warpstring
