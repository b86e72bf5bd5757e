#include "client/lib/set_sender.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/lib/pattern_set_state.h"
#include "client/lib/server_errors.h"
#include "warpstring/error_detail.h"

namespace warpstring::client {
namespace {

constexpr char kPatternsField[] = "patterns";

bool IsRequestTooLarge(const absl::Status& status) {
  return IsTooLarge(status) &&
         (!GetErrorDetail(status).has_value() || HasReason(status, "REQUEST_TOO_LARGE"));
}

absl::Status BlamePatterns(const absl::Status& status) {
  v1::ErrorDetail detail = GetErrorDetail(status).value_or(v1::ErrorDetail());
  detail.set_reason("REQUEST_TOO_LARGE");
  detail.set_field(kPatternsField);
  return DetailedError(
      status.code(),
      absl::StrCat("the patterns alone do not fit the server's --max-request-bytes: ",
                   status.message()),
      detail);
}

}  // namespace

PatternSet::PatternSet(v1::Patterns patterns)
    : state_(std::make_shared<State>(std::move(patterns))) {}

absl::Status SetSender::Call(Transport::Request request, Transport::Message& response) const {
  if (set_ == nullptr) return transport_.Call(request, limit_, response);
  if (const std::optional<PatternSet::State::Reference> known = set_->Refer()) {
    request.parts.back() = &known->by_id;
    absl::Status status = transport_.Call(request, limit_, response);
    if (!HasReason(status, "UNKNOWN_SET_ID")) return status;
    set_->NoteMiss(*known);
  }
  absl::Status together = CallInFull(request, response);
  if (!IsRequestTooLarge(together)) return together;

  // The patterns and the rows may each fit by themselves.
  v1::SearchResponse introduced;
  absl::Status alone = CallInFull({.method = request.method}, introduced);
  if (!alone.ok()) return IsRequestTooLarge(alone) ? BlamePatterns(alone) : alone;
  v1::SearchRequest by_id;
  by_id.mutable_patterns()->set_id(introduced.set_id());
  request.parts.back() = &by_id;
  absl::Status status = transport_.Call(request, limit_, response);
  return HasReason(status, "UNKNOWN_SET_ID") ? together : status;
}

absl::Status SetSender::Introduce() const {
  if (set_ == nullptr || set_->HasId()) return absl::OkStatus();
  const std::string method = MethodPath("Search");
  v1::SearchResponse response;
  absl::Status status = CallInFull({.method = method}, response);
  return IsRequestTooLarge(status) ? BlamePatterns(status) : status;
}

absl::Status SetSender::CallInFull(Transport::Request request, Transport::Message& response) const {
  request.parts.back() = &set_->InFull();
  absl::Status status = transport_.Call(request, limit_, response);
  const std::string& id = static_cast<v1::SearchResponse&>(response).set_id();
  if (status.ok() && !id.empty()) set_->SetId(id);
  return status;
}

bool BlamesPatterns(const absl::Status& status) {
  const std::optional<v1::ErrorDetail> detail = GetErrorDetail(status);
  return detail.has_value() && detail->field() == kPatternsField;
}

}  // namespace warpstring::client
