#include "kernels/search/search.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/codecs/steps.h"
#include "server/rpc/codecs/typed_codec.h"
#include "warpstring/v1/search.pb.h"

namespace warpstring {
namespace {

MatchKind DecodeMatchKind(v1::MatchKind kind) {
  switch (kind) {
    case v1::MATCH_KIND_LEFTMOST_FIRST:
      return MatchKind::kLeftmostFirst;
    case v1::MATCH_KIND_OVERLAPPING:
      return MatchKind::kOverlapping;
    default:
      return MatchKind::kLeftmostLongest;
  }
}

Report DecodeReport(v1::Report report) {
  switch (report) {
    case v1::REPORT_ROWS:
      return Report::kRows;
    case v1::REPORT_ROW_PATTERNS:
      return Report::kRowPatterns;
    case v1::REPORT_FIRST_PATTERN:
      return Report::kFirstPattern;
    case v1::REPORT_ROW_COUNTS:
      return Report::kRowCounts;
    case v1::REPORT_PATTERN_COUNTS:
      return Report::kPatternCounts;
    default:
      return Report::kMatches;
  }
}

absl::StatusOr<PatternSpec> DecodeSpec(const v1::Patterns& patterns) {
  const bool binary = !patterns.binary_literals().empty();
  if (binary && !patterns.literals().empty()) {
    return InvalidArgument("set at most one of literals, binary_literals and id",
                           {.reason = "CONFLICTING_FIELDS", .field = "patterns"});
  }
  const auto& literals = binary ? patterns.binary_literals() : patterns.literals();
  const auto& labels = patterns.labels();
  if (!labels.empty() && labels.size() != literals.size()) {
    return InvalidArgument(absl::StrCat("there are ", labels.size(), " labels for ",
                                        literals.size(), " patterns; give one each, or none"),
                           {.reason = "LENGTH_MISMATCH", .field = "patterns.labels"});
  }
  WS_RETURN_IF_ERROR(
      CheckLiterals(std::vector<std::string_view>(literals.begin(), literals.end())));
  return PatternSpec{.literals = {literals.begin(), literals.end()},
                     .binary_literals = binary,
                     .labels = {labels.begin(), labels.end()},
                     .match_kind = DecodeMatchKind(patterns.match_kind())};
}

absl::Status CheckOnlyId(const v1::Patterns& patterns) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  v1::Patterns::GetReflection()->ListFields(patterns, &fields);
  for (const auto* field : fields) {
    if (field->number() == v1::Patterns::kIdFieldNumber) continue;
    return InvalidArgument(
        absl::StrCat("an id stands for a set with its labels and options; leave out ",
                     field->name()),
        {.reason = "CONFLICTING_FIELDS", .field = absl::StrCat("patterns.", field->name())});
  }
  return absl::OkStatus();
}

// Labels count towards the reply's size: a request of a few bytes can name a set that has many.
absl::Status EncodeLabels(const std::vector<std::string>& labels, ReplyQuota& quota,
                          v1::SearchResponse& response) {
  if (labels.empty()) return absl::OkStatus();
  std::vector<bool> added(labels.size());
  for (const uint32_t id : response.pattern_ids()) {
    if (added[id]) continue;
    added[id] = true;
    WS_RETURN_IF_ERROR(quota.Take(std::ssize(labels[id])));
    (*response.mutable_labels())[id] = labels[id];
  }
  return absl::OkStatus();
}

class SearchCodec final : public TypedCodec<v1::SearchRequest, v1::SearchResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::SearchRequest& request) override {
    absl::StatusOr<Plan> plan = PlanSteps(request.input(), request.steps(), StagePtr());
    if (!plan.ok()) return plan;
    PatternUse& use = plan->patterns.emplace();
    use.make_last = [report = DecodeReport(request.report())](const PatternSet& set) {
      return MakeLiteralSearch(set.literals, report);
    };
    if (request.patterns().id().empty()) {
      absl::StatusOr<PatternSpec> spec = DecodeSpec(request.patterns());
      if (!spec.ok()) return spec.status();
      use.spec_or_id = *std::move(spec);
    } else {
      WS_RETURN_IF_ERROR(CheckOnlyId(request.patterns()));
      use.spec_or_id = request.patterns().id();
    }
    return plan;
  }

  absl::Status EncodeResult(Answer& answer, const PatternSet* patterns,
                            v1::SearchResponse& response) override {
    response.set_set_id(patterns->id);
    response.set_row_count(answer.row_count);
    response.set_total(SearchTotal(answer.columns));
    MoveColumn(answer.columns[kSearchRows], response.mutable_rows());
    MoveColumn(answer.columns[kSearchPatternIds], response.mutable_pattern_ids());
    MoveColumn(answer.columns[kSearchStarts], response.mutable_starts());
    MoveColumn(answer.columns[kSearchEnds], response.mutable_ends());
    MoveColumn(answer.columns[kSearchCounts], response.mutable_counts());
    return EncodeLabels(patterns->labels, *answer.quota, response);
  }
};

}  // namespace

std::unique_ptr<Codec> MakeSearchCodec() { return std::make_unique<SearchCodec>(); }

}  // namespace warpstring
