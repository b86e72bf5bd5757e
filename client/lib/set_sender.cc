#include "client/lib/set_sender.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/lib/pattern_set_state.h"
#include "client/lib/server_errors.h"
#include "warpstring/error_detail.h"
#include "warpstring/v1/distance.pb.h"
#include "warpstring/v1/hash.pb.h"
#include "warpstring/v1/min_hash.pb.h"

namespace warpstring::client {
namespace {

constexpr char kSearchField[] = "patterns";
constexpr char kStepField[] = "steps.replace.patterns";

// So a TransformRequest with only its steps can be merged into any of the others.
constexpr int kStepsNumber = v1::TransformRequest::kStepsFieldNumber;
static_assert(kStepsNumber == int{v1::SearchRequest::kStepsFieldNumber} &&
              kStepsNumber == int{v1::HashRequest::kStepsFieldNumber} &&
              kStepsNumber == int{v1::HashWindowsRequest::kStepsFieldNumber} &&
              kStepsNumber == int{v1::MinHashRequest::kStepsFieldNumber} &&
              kStepsNumber == int{v1::NearestRequest::kStepsFieldNumber});

bool IsRequestTooLarge(const absl::Status& status) {
  return IsTooLarge(status) &&
         (!GetErrorDetail(status).has_value() || HasReason(status, "REQUEST_TOO_LARGE"));
}

// For the outcome of a call without rows.
absl::Status BlamePatterns(const absl::Status& status, const char* field) {
  if (!IsRequestTooLarge(status)) return status;
  v1::ErrorDetail detail = GetErrorDetail(status).value_or(v1::ErrorDetail());
  detail.set_reason("REQUEST_TOO_LARGE");
  detail.set_field(field);
  return DetailedError(
      status.code(),
      absl::StrCat("the patterns alone are too large for the server: ", status.message()), detail);
}

}  // namespace

PatternSet::PatternSet(v1::Patterns patterns)
    : state_(std::make_shared<State>(std::move(patterns))) {}

SetSender::SetSender(const Transport& transport, const CallSets& sets, const CallLimit& limit)
    : transport_(transport), sets_(sets), limit_(limit) {
  for (const CallSets::StepSet& each : sets.in_steps) states_.push_back(each.set.state_.get());
  if (sets.search.has_value()) states_.push_back(sets.search->state_.get());
}

absl::Status SetSender::Call(const Transport::Request& request,
                             Transport::Message& response) const {
  if (states_.empty()) return transport_.Call(request, limit_, response);
  std::vector<PatternSet::State::Reference> references;
  Ids ids;
  for (PatternSet::State* state : states_) {
    references.push_back(state->Refer());
    ids.push_back(references.back().id);
  }
  const auto in_full = static_cast<size_t>(std::ranges::count(ids, std::string()));
  absl::Status together = Send(request, ids, response);
  if (in_full < ids.size() && HasReason(together, "UNKNOWN_SET_ID")) {
    // A server that has lost one set has most likely lost them all.
    for (size_t i = 0; i < ids.size(); ++i) states_[i]->NoteMiss(references[i]);
    ids.assign(ids.size(), "");
    together = Send(request, ids, response);
  } else if (in_full == 0) {
    return together;
  }
  if (!IsRequestTooLarge(together)) return together;

  // The patterns and the rows may each fit by themselves.
  if (absl::Status alone = SendStepsAlone(ids); !alone.ok()) return alone;
  if (absl::Status alone = SendSearchAlone(ids); !alone.ok()) return alone;
  absl::Status status = Send(request, ids, response);
  return HasReason(status, "UNKNOWN_SET_ID") ? together : status;
}

absl::Status SetSender::Introduce() const {
  if (absl::Status status = IntroduceSteps(); !status.ok()) return status;
  if (!sets_.search.has_value() || states_.back()->HasId()) return absl::OkStatus();
  Ids ids(states_.size());
  return SendSearchAlone(ids);
}

absl::Status SetSender::IntroduceSteps() const {
  const auto has_id = [](const CallSets::StepSet& each) { return each.set.state_->HasId(); };
  if (std::ranges::all_of(sets_.in_steps, has_id)) return absl::OkStatus();
  Ids ids(states_.size());
  return SendStepsAlone(ids);
}

absl::Status SetSender::Send(Transport::Request request, Ids& ids,
                             Transport::Message& response) const {
  const bool is_search = request.method == MethodPath("Search");
  v1::TransformRequest steps = sets_.steps;
  for (size_t i = 0; i < sets_.in_steps.size(); ++i) {
    v1::Patterns& patterns =
        *steps.mutable_steps(sets_.in_steps[i].step)->mutable_replace()->mutable_patterns();
    if (ids[i].empty()) {
      patterns = states_[i]->InFull().patterns();
    } else {
      patterns.set_id(ids[i]);
    }
  }
  request.parts[2] = &steps;
  v1::SearchRequest by_id;
  if (is_search && sets_.search.has_value()) {
    by_id.mutable_patterns()->set_id(ids.back());
    request.parts[3] = ids.back().empty() ? &states_.back()->InFull() : &by_id;
  }
  if (absl::Status status = transport_.Call(request, limit_, response); !status.ok()) return status;

  if (is_search && sets_.search.has_value()) {
    Learn(ids.size() - 1, static_cast<v1::SearchResponse&>(response).set_id(), ids);
  } else if (request.method == MethodPath("Transform")) {
    const auto& given = static_cast<v1::TransformResponse&>(response).set_ids();
    for (size_t i = 0; i < sets_.in_steps.size(); ++i) {
      const int replace = sets_.in_steps[i].replace;
      if (replace < given.size()) Learn(i, given[replace], ids);
    }
  }
  return absl::OkStatus();
}

absl::Status SetSender::SendStepsAlone(Ids& ids) const {
  if (sets_.in_steps.empty()) return absl::OkStatus();
  std::fill_n(ids.begin(), sets_.in_steps.size(), "");
  const std::string method = MethodPath("Transform");
  v1::TransformResponse response;
  return BlamePatterns(Send({.method = method}, ids, response), kStepField);
}

absl::Status SetSender::SendSearchAlone(Ids& ids) const {
  if (!sets_.search.has_value()) return absl::OkStatus();
  const std::string method = MethodPath("Search");
  v1::SearchResponse response;
  const absl::Status status =
      transport_.Call({.method = method, .parts = {&states_.back()->InFull()}}, limit_, response);
  ids.back().clear();
  if (status.ok()) Learn(ids.size() - 1, response.set_id(), ids);
  return BlamePatterns(status, kSearchField);
}

void SetSender::Learn(size_t index, const std::string& id, Ids& ids) const {
  if (id.empty() || !ids[index].empty()) return;
  ids[index] = id;
  states_[index]->SetId(id);
}

bool BlamesPatterns(const absl::Status& status) {
  const std::optional<v1::ErrorDetail> detail = GetErrorDetail(status);
  return detail.has_value() && (detail->field() == kSearchField || detail->field() == kStepField);
}

}  // namespace warpstring::client
