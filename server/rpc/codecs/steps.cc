#include "server/rpc/codecs/steps.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/bits/bits.h"
#include "kernels/core/error.h"
#include "kernels/transform/transform.h"

namespace warpstring {
namespace {

absl::Status NeedsAsciiOnly(const std::string& step) {
  return InvalidArgument(absl::StrCat("this server has no Unicode case mapping; set ", step,
                                      ".ascii_only to change only the letters A to Z"),
                         {.reason = "UNSUPPORTED_OPTION", .field = step + ".ascii_only"});
}

absl::Status NeedsHex(const std::string& step) {
  return InvalidArgument(absl::StrCat("this server lacks base64, the default encoding; set ", step,
                                      ".encoding to ENCODING_HEX"),
                         {.reason = "UNSUPPORTED_OPTION", .field = step + ".encoding"});
}

absl::StatusOr<StepPtr> DecodeStep(const v1::Step& step) {
  switch (step.kind_case()) {
    case v1::Step::kAddBytes:
      return MakeAddBytes(step.add_bytes().delta());
    case v1::Step::kTranslate:
      return MakeTranslate(step.translate().table());
    case v1::Step::kUpper:
      if (!step.upper().ascii_only()) return NeedsAsciiOnly("upper");
      return MakeAsciiUpper();
    case v1::Step::kLower:
      if (!step.lower().ascii_only()) return NeedsAsciiOnly("lower");
      return MakeAsciiLower();
    case v1::Step::kEncode:
      if (step.encode().encoding() != v1::ENCODING_HEX) return NeedsHex("encode");
      return MakeHexEncode();
    case v1::Step::kDecode:
      if (step.decode().encoding() != v1::ENCODING_HEX) return NeedsHex("decode");
      return MakeHexDecode(step.decode().keep_invalid());
    case v1::Step::kShiftBits:
      return MakeShiftBits(step.shift_bits().delta());
    case v1::Step::kRotateBits:
      return MakeRotateBits(step.rotate_bits().delta());
    case v1::Step::kMoveBits:
      return MakeMoveBits(step.move_bits().start(), step.move_bits().count(),
                          step.move_bits().delta());
    case v1::Step::kReplace:
    case v1::Step::KIND_NOT_SET:
      break;
  }
  return InvalidArgument("a step is empty; set one of its fields", {.reason = "MISSING_FIELD"});
}

absl::Status AtStep(int64_t index, const absl::Status& error) {
  ErrorContext context = ContextOf(error);
  context.field = context.field.empty() ? "steps" : "steps." + context.field;
  context.index = index;
  return MakeError(error.code(), std::string(error.message()), context);
}

}  // namespace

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
    absl::StatusOr<StepPtr> decoded = DecodeStep(step);
    if (!decoded.ok()) return AtStep(std::ssize(plan.steps), decoded.status());
    plan.steps.push_back(*std::move(decoded));
  }
  return plan;
}

}  // namespace warpstring
