#include "kernels/search/search.h"

#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <variant>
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

// Each of the set's `patterns` that is among the ids, once.
absl::StatusOr<std::vector<uint32_t>> DistinctIds(absl::Span<const char> ids, size_t patterns) {
  std::vector<bool> seen(patterns);
  std::vector<uint32_t> distinct;
  for (const uint32_t id : Untrusted<uint32_t>(ids)) {
    if (distinct.size() == patterns) break;
    if (id >= patterns) {
      return InvalidArgument("shared_output was changed while the call was writing to it",
                             {.reason = "OUTPUT_CHANGED", .field = "shared_output"});
    }
    if (!seen[id]) distinct.push_back(id);
    seen[id] = true;
  }
  return distinct;
}

// Labels and names count towards the reply's size: a request of a few bytes can name a set that has
// many.
absl::Status EncodeLabels(const std::vector<std::string>& labels, absl::Span<const uint32_t> ids,
                          ReplyQuota& quota, v1::SearchResponse& response) {
  if (labels.empty()) return absl::OkStatus();
  for (const uint32_t id : ids) {
    WS_RETURN_IF_ERROR(quota.Take(std::ssize(labels[id])));
    (*response.mutable_labels())[id] = labels[id];
  }
  return absl::OkStatus();
}

absl::Status EncodeGroupNames(const RegexSet& set, uint32_t id, ReplyQuota& quota,
                              v1::SearchResponse& response) {
  constexpr int64_t kTagAndLengthBytes = 2;
  const std::vector<std::string>& names = GroupNames(set, id);
  if (names.empty()) return absl::OkStatus();
  int64_t bytes = 0;
  for (const std::string& name : names) bytes += std::ssize(name) + kTagAndLengthBytes;
  WS_RETURN_IF_ERROR(quota.Take(bytes));
  v1::GroupNames& message = (*response.mutable_group_names())[id];
  for (const std::string& name : names) message.add_names(name);
  return absl::OkStatus();
}

absl::Status GroupsConflict(const char* message) {
  return InvalidArgument(message, {.reason = "CONFLICTING_FIELDS", .field = "groups"});
}

absl::Status LiteralsHaveNoGroups() {
  return GroupsConflict("groups applies only to regexes, and these patterns are literals");
}

absl::Status CheckGroups(Report report, const PatternSource& source) {
  if (!HasPositions(report)) {
    return GroupsConflict(
        "groups applies only to REPORT_MATCHES and REPORT_FIRST_PATTERN; leave it out");
  }
  // What can be refused now should not cost a compile first.
  const auto* spec = std::get_if<PatternSpec>(&source);
  return spec != nullptr && !spec->literals.empty() ? LiteralsHaveNoGroups() : absl::OkStatus();
}

absl::StatusOr<StagePtr> MakeSearchStage(const PatternSet& set, Report report, PositionUnit unit,
                                         bool groups) {
  if (set.regexes != nullptr) return MakeRegexSearch(set.regexes, report, unit, groups);
  if (!groups) return MakeLiteralSearch(set.literals, report, unit);
  if (set.pattern_count > 0) return LiteralsHaveNoGroups();
  // An empty list is compiled as literals, whose result lacks the columns of groups.
  static const std::shared_ptr<const RegexSet> no_regexes = CompileRegexes({}, {}).value();
  return MakeRegexSearch(no_regexes, report, unit, groups);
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
    groups_ = request.groups();
    if (groups_) WS_RETURN_IF_ERROR(CheckGroups(report_, *source));
    const auto complete = [report = report_, groups = groups_](const PatternSet& set, Plan& whole) {
      absl::StatusOr<StagePtr> stage = MakeSearchStage(set, report, whole.position_unit, groups);
      if (!stage.ok()) return stage.status();
      whole.last = *std::move(stage);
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
    response.set_total(has_shared_output() ? SharedTotal(report_, answer.placed)
                                           : SearchTotal(answer.columns));
    WS_RETURN_IF_ERROR(DescribePatterns(answer, *patterns, response));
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
    if (groups_) {
      PutArray(answer, kSearchGroupOffsets, "group_offsets", response.mutable_group_offsets());
      PutArray(answer, kSearchGroupStarts, "group_starts", response.mutable_group_starts());
      PutArray(answer, kSearchGroupEnds, "group_ends", response.mutable_group_ends());
    }
    return absl::OkStatus();
  }

 private:
  // Adds the labels and the groups' names.
  absl::Status DescribePatterns(const Answer& answer, const PatternSet& set,
                                v1::SearchResponse& response) const {
    if (set.labels.empty() && !groups_) return absl::OkStatus();
    absl::StatusOr<std::vector<uint32_t>> ids =
        DistinctIds(has_shared_output() ? absl::MakeConstSpan(answer.placed[kSearchPatternIds])
                                        : absl::MakeConstSpan(answer.columns[kSearchPatternIds]),
                    set.pattern_count);
    if (!ids.ok()) return ids.status();
    WS_RETURN_IF_ERROR(EncodeLabels(set.labels, *ids, *answer.quota, response));
    if (!groups_) return absl::OkStatus();
    if (answer.row_count == 0) {
      ids->resize(set.pattern_count);
      std::iota(ids->begin(), ids->end(), 0);
    }
    for (const uint32_t id : *ids) {
      WS_RETURN_IF_ERROR(EncodeGroupNames(*set.regexes, id, *answer.quota, response));
    }
    return absl::OkStatus();
  }

  Report report_ = Report::kMatches;
  bool groups_ = false;
};

}  // namespace

std::unique_ptr<Codec> MakeSearchCodec() { return std::make_unique<SearchCodec>(); }

}  // namespace warpstring
