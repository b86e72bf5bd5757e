#include "server/rpc/codecs/patterns.h"

#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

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

absl::StatusOr<PatternSource> DecodeSpec(const v1::Patterns& patterns) {
  const bool binary = !patterns.binary_literals().empty();
  if (binary && !patterns.literals().empty()) {
    return InvalidArgument("set at most one of literals, binary_literals, id and name",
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

absl::Status CheckAlone(const v1::Patterns& patterns, int field_number, const char* subject) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  v1::Patterns::GetReflection()->ListFields(patterns, &fields);
  for (const auto* field : fields) {
    if (field->number() == field_number) continue;
    return InvalidArgument(
        absl::StrCat(subject, " stands for a set with its labels and options; leave out ",
                     field->name()),
        {.reason = "CONFLICTING_FIELDS", .field = absl::StrCat("patterns.", field->name())});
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
