#include "kernels/search/search.h"

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/error.h"
#include "kernels/regex/regex.h"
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

PositionUnit DecodeUnit(v1::PositionUnit unit) {
  switch (unit) {
    case v1::POSITION_UNIT_CHARACTERS:
      return PositionUnit::kCharacters;
    case v1::POSITION_UNIT_UTF16:
      return PositionUnit::kUtf16;
    default:
      return PositionUnit::kBytes;
  }
}

bool HasCounts(Report report) {
  return report == Report::kRowCounts || report == Report::kPatternCounts;
}

bool HasPositions(Report report) {
  return report == Report::kMatches || report == Report::kFirstPattern;
}

bool HasPatternIds(Report report) {
  return report != Report::kRows && report != Report::kRowCounts;
}

// A client may change its output while we read it back, so each value must be read only once.
template <typename T>
std::span<const volatile T> Untrusted(absl::Span<const char> column) {
  return {reinterpret_cast<const T*>(column.data()), column.size() / sizeof(T)};
}

int64_t SharedTotal(Report report, const std::vector<absl::Span<char>>& placed) {
  if (!HasCounts(report)) return std::ssize(Untrusted<uint32_t>(placed[kSearchRows]));
  uint64_t total = 0;
  for (const uint64_t count : Untrusted<uint64_t>(placed[kSearchCounts])) total += count;
  return static_cast<int64_t>(total);
}

// Labels count towards the reply's size: a request of a few bytes can name a set that has many.
absl::Status EncodeLabels(const std::vector<std::string>& labels, absl::Span<const char> ids,
                          ReplyQuota& quota, v1::SearchResponse& response) {
  std::vector<bool> added(labels.size());
  size_t missing = labels.size();
  for (const uint32_t id : Untrusted<uint32_t>(ids)) {
    if (missing == 0) break;
    if (id >= labels.size()) {
      return InvalidArgument("shared_output was changed while the call was writing to it",
                             {.reason = "OUTPUT_CHANGED", .field = "shared_output"});
    }
    if (added[id]) continue;
    added[id] = true;
    --missing;
    WS_RETURN_IF_ERROR(quota.Take(std::ssize(labels[id])));
    (*response.mutable_labels())[id] = labels[id];
  }
  return absl::OkStatus();
}

absl::Status EncodeCpuPatterns(const RegexSet& set, ReplyQuota& quota,
                               v1::SearchResponse& response) {
  for (const CpuPattern& pattern : CpuPatterns(set)) {
    WS_RETURN_IF_ERROR(quota.Take(std::ssize(pattern.reason)));
    (*response.mutable_cpu_patterns())[pattern.id] = std::string(pattern.reason);
  }
  return absl::OkStatus();
}

class SearchCodec final : public TypedCodec<v1::SearchRequest, v1::SearchResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::SearchRequest& request) override {
    absl::StatusOr<Plan> plan = PlanSteps(request.steps(), StagePtr());
    if (!plan.ok()) return plan;
    report_ = DecodeReport(request.report());
    plan->position_unit = DecodeUnit(request.position_unit());
    if (plan->position_unit != PositionUnit::kBytes && !HasPositions(report_)) {
      return InvalidArgument(
          "position_unit applies only to REPORT_MATCHES and REPORT_FIRST_PATTERN; leave it out",
          {.reason = "CONFLICTING_FIELDS", .field = "position_unit"});
    }
    absl::StatusOr<PatternSource> source = DecodePatterns(request.patterns());
    if (!source.ok()) return source.status();
    const auto complete = [report = report_](const PatternSet& set, Plan& whole) {
      whole.last = set.regexes != nullptr
                       ? MakeRegexSearch(set.regexes, report, whole.position_unit)
                       : MakeLiteralSearch(set.literals, report, whole.position_unit);
      return absl::OkStatus();
    };
    plan->patterns.push_back({.source = *std::move(source), .complete = complete});
    return plan;
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> sets,
                            v1::SearchResponse& response) override {
    const PatternSetPtr& patterns = sets.back();
    if (patterns->regexes != nullptr) {
      WS_RETURN_IF_ERROR(EncodeCpuPatterns(*patterns->regexes, *answer.quota, response));
    }
    response.set_set_id(patterns->id);
    response.set_row_count(answer.row_count);
    const bool shared = has_shared_output();
    response.set_total(shared ? SharedTotal(report_, answer.placed) : SearchTotal(answer.columns));
    if (!patterns->labels.empty()) {
      const absl::Span<const char> ids =
          shared ? absl::MakeConstSpan(answer.placed[kSearchPatternIds])
                 : absl::MakeConstSpan(answer.columns[kSearchPatternIds]);
      WS_RETURN_IF_ERROR(EncodeLabels(patterns->labels, ids, *answer.quota, response));
    }
    if (report_ != Report::kPatternCounts) {
      PutArray(answer, kSearchRows, "rows", response.mutable_rows());
    }
    if (HasPatternIds(report_)) {
      PutArray(answer, kSearchPatternIds, "pattern_ids", response.mutable_pattern_ids());
    }
    if (HasPositions(report_)) {
      PutArray(answer, kSearchStarts, "starts", response.mutable_starts());
      PutArray(answer, kSearchEnds, "ends", response.mutable_ends());
    }
    if (HasCounts(report_)) PutArray(answer, kSearchCounts, "counts", response.mutable_counts());
    return absl::OkStatus();
  }

 private:
  Report report_ = Report::kMatches;
};

}  // namespace

std::unique_ptr<Codec> MakeSearchCodec() { return std::make_unique<SearchCodec>(); }

}  // namespace warpstring
