#include "client/cli/steps.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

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

bool ParseUpper(const std::string& value, v1::Step& step) {
  step.mutable_upper()->set_ascii_only(true);
  return value == "ascii";
}

bool ParseLower(const std::string& value, v1::Step& step) {
  step.mutable_lower()->set_ascii_only(true);
  return value == "ascii";
}

bool ParseEncode(const std::string& value, v1::Step& step) {
  step.mutable_encode()->set_encoding(v1::ENCODING_HEX);
  return value == "hex";
}

bool ParseDecode(const std::string& value, v1::Step& step) {
  step.mutable_decode()->set_encoding(v1::ENCODING_HEX);
  step.mutable_decode()->set_keep_invalid(value == "hex,keep-invalid");
  return value == "hex" || step.decode().keep_invalid();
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
    {"upper", ParseUpper, "upper=ascii, which changes only a-z: there is no Unicode case mapping"},
    {"lower", ParseLower, "lower=ascii, which changes only A-Z: there is no Unicode case mapping"},
    {"encode", ParseEncode, "encode=hex: there is no other encoding"},
    {"decode", ParseDecode, "decode=hex or decode=hex,keep-invalid: there is no other encoding"},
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
