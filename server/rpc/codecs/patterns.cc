#include "server/rpc/codecs/patterns.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/regex/regex.h"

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

absl::Status Conflict(const std::string& message, const std::string& field) {
  return InvalidArgument(message, {.reason = "CONFLICTING_FIELDS", .field = field});
}

absl::Status CheckOptions(const v1::Patterns& patterns) {
  const int literal_lists =
      (patterns.literals().empty() ? 0 : 1) + (patterns.binary_literals().empty() ? 0 : 1);
  const bool has_regexes = !patterns.regexes().empty();
  if (literal_lists > (has_regexes ? 0 : 1)) {
    return Conflict("set at most one of literals, binary_literals, regexes, id and name",
                    "patterns");
  }
  if (patterns.binary() && literal_lists > 0) {
    return Conflict(
        "binary applies only to regexes; send literals that are not UTF-8 as binary_literals",
        "patterns.binary");
  }
  if (has_regexes && patterns.match_kind() != v1::MATCH_KIND_UNSPECIFIED &&
      patterns.match_kind() != v1::MATCH_KIND_LEFTMOST_FIRST) {
    return Conflict("regexes match only as MATCH_KIND_LEFTMOST_FIRST; leave out match_kind",
                    "patterns.match_kind");
  }
  return absl::OkStatus();
}

absl::StatusOr<PatternSource> DecodeSpec(const v1::Patterns& patterns) {
  WS_RETURN_IF_ERROR(CheckOptions(patterns));
  const bool has_regexes = !patterns.regexes().empty();
  const bool has_bytes = !patterns.binary_literals().empty();
  const auto& texts = has_regexes ? patterns.regexes()
                      : has_bytes ? patterns.binary_literals()
                                  : patterns.literals();
  const auto& labels = patterns.labels();
  if (!labels.empty() && labels.size() != texts.size()) {
    return InvalidArgument(absl::StrCat("there are ", labels.size(), " labels for ", texts.size(),
                                        " patterns; give one each, or none"),
                           {.reason = "LENGTH_MISMATCH", .field = "patterns.labels"});
  }
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  WS_RETURN_IF_ERROR(has_regexes ? CheckRegexes(views) : CheckLiterals(views));
  PatternSpec spec = {.binary_literals = has_bytes,
                      .labels = {labels.begin(), labels.end()},
                      .match_kind = has_regexes ? MatchKind::kLeftmostFirst
                                                : DecodeMatchKind(patterns.match_kind()),
                      .ignore_case = patterns.ignore_case(),
                      .whole_word = patterns.whole_word(),
                      .binary = has_regexes && patterns.binary()};
  (has_regexes ? spec.regexes : spec.literals).assign(texts.begin(), texts.end());
  return spec;
}

absl::Status CheckAlone(const v1::Patterns& patterns, int field_number, const char* subject) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  v1::Patterns::GetReflection()->ListFields(patterns, &fields);
  for (const auto* field : fields) {
    if (field->number() == field_number) continue;
    return Conflict(
        absl::StrCat(subject, " stands for a set with its labels and options; leave out ",
                     field->name()),
        absl::StrCat("patterns.", field->name()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PatternSource> DecodePatterns(const v1::Patterns& patterns) {
  if (!patterns.id().empty()) {
    WS_RETURN_IF_ERROR(CheckAlone(patterns, v1::Patterns::kIdFieldNumber, "an id"));
    return PatternSetId{patterns.id()};
  }
  if (!patterns.name().empty()) {
    WS_RETURN_IF_ERROR(CheckAlone(patterns, v1::Patterns::kNameFieldNumber, "a name"));
    return PatternSetName{patterns.name()};
  }
  return DecodeSpec(patterns);
}

}  // namespace warpstring
