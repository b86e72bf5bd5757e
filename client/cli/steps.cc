#include "client/cli/steps.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cli/numbers.h"
#include "client/cli/translate_table.h"

namespace warpstring::cli {
namespace {

// Each parser gets what follows the "=", and returns false if that is wrong.

bool ParseAddBytes(const std::string& value, v1::Step& step) {
  const std::optional<int64_t> delta = ParseSigned(value);
  step.mutable_add_bytes()->set_delta(static_cast<int32_t>(delta.value_or(0) % 256));
  return delta.has_value();
}

bool ParseTranslate(const std::string& value, v1::Step& step) {
  const std::optional<std::string> table = ParseTranslateTable(value);
  step.mutable_translate()->set_table(table.value_or(""));
  return table.has_value();
}

// For a step without options, given its `mutable_` method.
template <auto kChoose>
bool ParseBare(const std::string& value, v1::Step& step) {
  (step.*kChoose)();
  return value.empty();
}

template <auto kChoose>
bool ParseCase(const std::string& value, v1::Step& step) {
  (step.*kChoose)()->set_ascii_only(!value.empty());
  return value.empty() || value == "ascii";
}

bool ParseNormalize(const std::string& value, v1::Step& step) {
  v1::NormalForm form = v1::NORMAL_FORM_NFC;
  const bool known =
      value.empty() || v1::NormalForm_Parse("NORMAL_FORM_" + absl::AsciiStrToUpper(value), &form);
  step.mutable_normalize()->set_form(form);
  return known && form != v1::NORMAL_FORM_UNSPECIFIED;
}

// No row is so long that clamping could change the result.
std::optional<int32_t> ParseSlicePosition(const std::string& text, int32_t if_empty) {
  const std::optional<int64_t> position = text.empty() ? if_empty : ParseSigned(text);
  if (!position) return std::nullopt;
  return static_cast<int32_t>(std::clamp<int64_t>(*position, INT32_MIN, INT32_MAX));
}

bool ParseSlice(const std::string& value, v1::Step& step) {
  const std::vector<std::string> parts = absl::StrSplit(value, absl::ByAnyChar(":,"));
  if (parts.size() != 2) return false;
  const std::optional<int32_t> start = ParseSlicePosition(parts[0], 0);
  const std::optional<int32_t> stop = ParseSlicePosition(parts[1], INT32_MAX);
  if (!start || !stop) return false;
  step.mutable_slice()->set_start(*start);
  step.mutable_slice()->set_stop(*stop);
  return true;
}

// ENCODING_UNSPECIFIED for a wrong name.
v1::Encoding EncodingNamed(const std::string& name) {
  if (name.empty() || name == "base64") return v1::ENCODING_BASE64;
  if (name == "base64url" || name == "base64-url") return v1::ENCODING_BASE64_URL;
  if (name == "hex") return v1::ENCODING_HEX;
  return name == "percent" ? v1::ENCODING_PERCENT : v1::ENCODING_UNSPECIFIED;
}

bool ParseEncode(const std::string& value, v1::Step& step) {
  step.mutable_encode()->set_encoding(EncodingNamed(value));
  return step.encode().encoding() != v1::ENCODING_UNSPECIFIED;
}

bool ParseDecode(const std::string& value, v1::Step& step) {
  const bool keep = value.ends_with(",keep-invalid");
  step.mutable_decode()->set_keep_invalid(keep);
  step.mutable_decode()->set_encoding(
      EncodingNamed(keep ? value.substr(0, value.rfind(',')) : value));
  return step.decode().encoding() != v1::ENCODING_UNSPECIFIED;
}

bool ParseShiftBits(const std::string& value, v1::Step& step) {
  const std::optional<int64_t> delta = ParseSigned(value);
  step.mutable_shift_bits()->set_delta(delta.value_or(0));
  return delta.has_value();
}

bool ParseRotateBits(const std::string& value, v1::Step& step) {
  const std::optional<int64_t> delta = ParseSigned(value);
  step.mutable_rotate_bits()->set_delta(delta.value_or(0));
  return delta.has_value();
}

bool ParseMoveBits(const std::string& value, v1::Step& step) {
  const std::vector<std::string> parts = absl::StrSplit(value, ',');
  if (parts.size() != 3) return false;
  v1::MoveBits& move = *step.mutable_move_bits();
  move.set_start(ParseSigned(parts[0]).value_or(-1));
  move.set_count(ParseSigned(parts[1]).value_or(-1));
  const std::optional<int64_t> delta = ParseSigned(parts[2]);
  move.set_delta(delta.value_or(0));
  return move.start() >= 0 && move.count() >= 0 && delta.has_value();
}

struct StepSyntax {
  std::string_view name;
  bool (*parse)(const std::string& value, v1::Step& step);
  const char* usage;
};

constexpr auto kSteps = std::to_array<StepSyntax>({
    {"add-bytes", ParseAddBytes, "add-bytes=N with a whole number, such as add-bytes=-1"},
    {"translate", ParseTranslate,
     "translate=FROM,TO, such as translate=a-c,x-z; TO is as long as FROM or one byte, and the "
     R"(escapes are \xHH \t \n \r \\ \, \-)"},
    {"upper", ParseCase<&v1::Step::mutable_upper>, "upper, or upper=ascii to change only a-z"},
    {"lower", ParseCase<&v1::Step::mutable_lower>, "lower, or lower=ascii to change only A-Z"},
    {"casefold", ParseBare<&v1::Step::mutable_casefold>, "casefold, with no value"},
    {"normalize", ParseNormalize, "normalize=FORM with nfc, nfd, nfkc or nfkd"},
    {"strip-accents", ParseBare<&v1::Step::mutable_strip_accents>, "strip-accents, with no value"},
    {"trim", ParseBare<&v1::Step::mutable_trim>, "trim, with no value"},
    {"collapse-whitespace", ParseBare<&v1::Step::mutable_collapse_whitespace>,
     "collapse-whitespace, with no value"},
    {"slice", ParseSlice,
     "slice=START:STOP in characters, such as slice=1:-1; either number may be left out"},
    {"reverse", ParseBare<&v1::Step::mutable_reverse>, "reverse, with no value"},
    {"reverse-complement", ParseBare<&v1::Step::mutable_reverse_complement>,
     "reverse-complement, with no value"},
    {"encode", ParseEncode, "encode=ENCODING with base64, base64url, hex or percent"},
    {"decode", ParseDecode,
     "decode=ENCODING or decode=ENCODING,keep-invalid with base64, base64url, hex or percent"},
    {"shift-bits", ParseShiftBits, "shift-bits=N with a whole number, such as shift-bits=-3"},
    {"rotate-bits", ParseRotateBits, "rotate-bits=N with a whole number, such as rotate-bits=4"},
    {"move-bits", ParseMoveBits,
     "move-bits=START,COUNT,DELTA, such as move-bits=8,3,-3; only DELTA may be negative"},
});

}  // namespace

absl::StatusOr<v1::Step> ParseStep(const std::string& text) {
  const size_t equals = text.find('=');
  std::string name = text.substr(0, equals);
  std::ranges::replace(name, '_', '-');
  const std::string value = equals == std::string::npos ? "" : text.substr(equals + 1);

  std::string names;
  for (const StepSyntax& syntax : kSteps) {
    if (syntax.name == name) {
      if (v1::Step step; syntax.parse(value, step)) return step;
      return absl::InvalidArgumentError("--step " + text + ": write " + syntax.usage);
    }
    names.append(names.empty() ? "" : ", ").append(syntax.name);
  }
  return absl::InvalidArgumentError("--step " + text + ": no such step; there are " + names);
}

}  // namespace warpstring::cli
