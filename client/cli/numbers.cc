#include "client/cli/numbers.h"

#include <array>
#include <charconv>
#include <limits>

#include "absl/strings/str_cat.h"

namespace warpstring::cli {
namespace {

constexpr char kHexDigits[] = "0123456789abcdef";

}  // namespace

std::optional<uint64_t> ParseUnsigned(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  if (hex) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value, hex ? 16 : 10);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<int64_t> ParseSigned(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::optional<uint64_t> magnitude = ParseUnsigned(text);
  const uint64_t max = uint64_t{std::numeric_limits<int64_t>::max()} + (negative ? 1 : 0);
  if (!magnitude.has_value() || *magnitude > max) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - *magnitude : *magnitude);
}

absl::StatusOr<uint64_t> ParseNumberFlag(const std::string& flag, const std::string& text,
                                         uint64_t min, uint64_t max) {
  const std::optional<uint64_t> value = ParseUnsigned(text);
  if (!value.has_value() || *value < min || *value > max) {
    return absl::InvalidArgumentError(absl::StrCat(flag, " must be a whole number from ", min,
                                                   " to ", max, ", not '", text, "'"));
  }
  return *value;
}

absl::StatusOr<absl::Duration> ParseTimeout(const std::string& text) {
  const bool has_unit = text.find_first_not_of("0123456789.") != std::string::npos;
  absl::Duration timeout;
  if (!absl::ParseDuration(has_unit ? text : text + "s", &timeout) ||
      timeout < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(
        "--timeout must be seconds, or a time such as 500ms or 2m, not '" + text + "'");
  }
  return timeout == absl::ZeroDuration() ? absl::InfiniteDuration() : timeout;
}

void AppendDecimal(int64_t value, std::string& out) {
  std::array<char, 20> text{};
  const char* end = std::to_chars(text.data(), text.data() + text.size(), value).ptr;
  out.append(text.data(), end - text.data());
}

void AppendHex(uint64_t value, int digits, std::string& out) {
  std::array<char, 16> text{};
  for (int i = digits - 1; i >= 0; --i, value >>= 4) text[i] = kHexDigits[value & 15];
  out.append(text.data(), digits);
}

void AppendHexBytes(std::string_view bytes, std::string& out) {
  size_t at = out.size();
  out.resize(at + (2 * bytes.size()));
  for (const char byte : bytes) {
    out[at++] = kHexDigits[static_cast<uint8_t>(byte) >> 4];
    out[at++] = kHexDigits[byte & 15];
  }
}

}  // namespace warpstring::cli
