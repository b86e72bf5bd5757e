#include "server/rpc/codecs/steps.h"

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/bits/bits.h"
#include "kernels/core/error.h"
#include "kernels/regex/regex.h"
#include "kernels/replace/replace.h"
#include "kernels/text/text_steps.h"
#include "kernels/text/unicode_steps.h"
#include "kernels/transform/encodings.h"
#include "kernels/transform/transform.h"
#include "server/rpc/codecs/patterns.h"

namespace warpstring {
namespace {

// Unknown values of enums were refused earlier, so what remains in these three is the default.

NormalForm DecodeNormalForm(v1::NormalForm form) {
  if (form == v1::NORMAL_FORM_NFD) return NormalForm::kNfd;
  if (form == v1::NORMAL_FORM_NFKC) return NormalForm::kNfkc;
  if (form == v1::NORMAL_FORM_NFKD) return NormalForm::kNfkd;
  return NormalForm::kNfc;
}

StepPtr MakeEncodeStep(v1::Encoding encoding) {
  if (encoding == v1::ENCODING_HEX) return MakeHexEncode();
  if (encoding == v1::ENCODING_PERCENT) return MakePercentEncode();
  if (encoding == v1::ENCODING_BASE64_URL) return MakeBase64Encode(Base64Alphabet::kUrl);
  return MakeBase64Encode(Base64Alphabet::kStandard);
}

StepPtr MakeDecodeStep(v1::Encoding encoding, bool keep) {
  if (encoding == v1::ENCODING_HEX) return MakeHexDecode(keep);
  if (encoding == v1::ENCODING_PERCENT) return MakePercentDecode(keep);
  if (encoding == v1::ENCODING_BASE64_URL) return MakeBase64Decode(Base64Alphabet::kUrl, keep);
  return MakeBase64Decode(Base64Alphabet::kStandard, keep);
}

StepPtr MakeSliceStep(const v1::Slice& slice) {
  return MakeSlice(slice.start(), slice.has_stop() ? std::optional(slice.stop()) : std::nullopt);
}

absl::StatusOr<StepPtr> DecodeStep(const v1::Step& step) {
  switch (step.kind_case()) {
    case v1::Step::kAddBytes:
      return MakeAddBytes(step.add_bytes().delta());
    case v1::Step::kTranslate:
      return MakeTranslate(step.translate().table());
    case v1::Step::kUpper:
      return step.upper().ascii_only() ? MakeAsciiUpper() : MakeUnicodeUpper();
    case v1::Step::kLower:
      return step.lower().ascii_only() ? MakeAsciiLower() : MakeUnicodeLower();
    case v1::Step::kCasefold:
      return MakeCasefold();
    case v1::Step::kNormalize:
      return MakeNormalize(DecodeNormalForm(step.normalize().form()));
    case v1::Step::kStripAccents:
      return MakeStripAccents();
    case v1::Step::kTrim:
      return MakeTrim();
    case v1::Step::kCollapseWhitespace:
      return MakeCollapseWhitespace();
    case v1::Step::kSlice:
      return MakeSliceStep(step.slice());
    case v1::Step::kReverse:
      return MakeReverse();
    case v1::Step::kReverseComplement:
      return MakeReverseComplement();
    case v1::Step::kEncode:
      return MakeEncodeStep(step.encode().encoding());
    case v1::Step::kDecode:
      return MakeDecodeStep(step.decode().encoding(), step.decode().keep_invalid());
    case v1::Step::kShiftBits:
      return MakeShiftBits(step.shift_bits().delta());
    case v1::Step::kRotateBits:
      return MakeRotateBits(step.rotate_bits().delta());
    case v1::Step::kMoveBits:
      return MakeMoveBits(step.move_bits().start(), step.move_bits().count(),
                          step.move_bits().delta());
    case v1::Step::kReplace:
      return StepPtr();  // PlanReplace makes it once its patterns are compiled.
    case v1::Step::KIND_NOT_SET:
      break;
  }
  return InvalidArgument("a step is empty; set one of its fields", {.reason = "MISSING_FIELD"});
}

// An error that has an index of its own keeps it, and names the step in its field.
absl::Status AtStep(int64_t index, const absl::Status& error) {
  ErrorContext context = ContextOf(error);
  const std::string steps = context.index ? absl::StrCat("steps[", index, "]") : "steps";
  context.field = context.field.empty() ? steps : steps + "." + context.field;
  context.index = context.index.value_or(index);
  return MakeError(error.code(), std::string(error.message()), context);
}

std::optional<Replacement> DecodeReplacement(const v1::Replacement& message) {
  const int32_t group = message.group();
  switch (message.kind_case()) {
    case v1::Replacement::kText:
      return Replacement{message.text(), ReplacementKind::kText, group};
    case v1::Replacement::kData:
      return Replacement{message.data(), ReplacementKind::kText, group};
    case v1::Replacement::kMask:
      return Replacement{message.mask(), ReplacementKind::kMask, group};
    case v1::Replacement::kRewrite:
      return Replacement{message.rewrite(), ReplacementKind::kRewrite, group};
    case v1::Replacement::kPseudonym: {
      const v1::Pseudonym& pseudonym = message.pseudonym();
      const int32_t digits = pseudonym.hex_digits();
      return Replacement{pseudonym.prefix(), ReplacementKind::kPseudonym, group, pseudonym.key(),
                         digits != 0 ? digits : kDefaultPseudonymDigits};
    }
    case v1::Replacement::KIND_NOT_SET:
      break;
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<Replacement>> DecodeReplacements(const v1::Replace& replace) {
  std::vector<Replacement> replacements;
  replacements.reserve(replace.replacements_size());
  for (const v1::Replacement& message : replace.replacements()) {
    const std::optional<Replacement> replacement = DecodeReplacement(message);
    if (!replacement) {
      return InvalidArgument(
          "a replacement is empty; set text, data, mask, rewrite or pseudonym. An empty text "
          "removes the match",
          {.reason = "MISSING_FIELD",
           .field = "replace.replacements",
           .index = std::ssize(replacements)});
    }
    replacements.push_back(*replacement);
  }
  WS_RETURN_IF_ERROR(CheckReplacements(replacements));
  return replacements;
}

absl::Status CheckReplaceable(MatchKind kind, size_t patterns, size_t replacements) {
  if (kind == MatchKind::kOverlapping) {
    return InvalidArgument(
        "overlapping matches cannot be replaced; use a set with one of the leftmost kinds",
        {.reason = "CONFLICTING_FIELDS", .field = "replace.patterns.match_kind"});
  }
  return CheckReplacementCount(replacements, patterns);
}

absl::StatusOr<StepPtr> MakeReplaceStep(const PatternSet& set,
                                        absl::Span<const Replacement> replacements) {
  WS_RETURN_IF_ERROR(CheckReplaceable(set.match_kind, set.pattern_count, replacements.size()));
  return MakeReplace(
      set.regexes != nullptr ? MakeRegexMatcher(set.regexes) : MakeLiteralMatcher(set.literals),
      replacements);
}

absl::Status PlanReplace(const v1::Replace& replace, int index, Plan& plan) {
  absl::StatusOr<PatternSource> source = DecodePatterns(replace.patterns());
  if (!source.ok()) return AboutPatterns(index, source.status());
  absl::StatusOr<std::vector<Replacement>> replacements = DecodeReplacements(replace);
  if (!replacements.ok()) return AtStep(index, replacements.status());
  // What can be refused now should not cost a compile first.
  if (const auto* spec = std::get_if<PatternSpec>(&*source)) {
    const absl::Status status = CheckReplaceable(
        spec->match_kind, spec->literals.size() + spec->regexes.size(), replacements->size());
    if (!status.ok()) return AtStep(index, status);
  }
  auto complete = [index, views = *std::move(replacements)](const PatternSet& set, Plan& whole) {
    absl::StatusOr<StepPtr> step = MakeReplaceStep(set, views);
    if (!step.ok()) return AtStep(index, step.status());
    whole.steps[index] = *std::move(step);
    return absl::OkStatus();
  };
  plan.patterns.push_back(
      {.source = *std::move(source), .step = index, .complete = std::move(complete)});
  return absl::OkStatus();
}

}  // namespace

absl::Status AboutPatterns(std::optional<int> step, const absl::Status& error) {
  ErrorContext context = ContextOf(error);
  if (!step || context.field.empty()) return error;
  context.field = "replace." + context.field;
  return AtStep(*step, MakeError(error.code(), std::string(error.message()), context));
}

absl::StatusOr<Plan> PlanSteps(const google::protobuf::RepeatedPtrField<v1::Step>& steps,
                               absl::StatusOr<StagePtr> last) {
  if (!last.ok()) return last.status();
  if (steps.size() > kMaxSteps) {
    return LimitExceeded(
        absl::StrCat("the request has ", steps.size(), " steps, over the limit of ", kMaxSteps),
        {.reason = "TOO_MANY_STEPS", .field = "steps", .needed = steps.size()});
  }
  Plan plan{.last = *std::move(last)};
  for (const v1::Step& step : steps) {
    const auto index = static_cast<int>(plan.steps.size());
    absl::StatusOr<StepPtr> decoded = DecodeStep(step);
    if (!decoded.ok()) return AtStep(index, decoded.status());
    if (step.has_replace()) WS_RETURN_IF_ERROR(PlanReplace(step.replace(), index, plan));
    plan.steps.push_back(*std::move(decoded));
  }
  return plan;
}

}  // namespace warpstring
