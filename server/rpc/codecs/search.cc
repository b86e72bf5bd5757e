#include "kernels/search/search.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/error.h"
#include "server/rpc/codecs/patterns.h"
#include "server/rpc/codecs/steps.h"
#include "server/rpc/codecs/typed_codec.h"
#include "warpstring/v1/search.pb.h"

namespace warpstring {
namespace {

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
    absl::StatusOr<PatternSource> source = DecodePatterns(request.patterns());
    if (!source.ok()) return source.status();
    use.source = *std::move(source);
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
