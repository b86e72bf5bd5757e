#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace warpstring::cli {

// Decimal, or hexadecimal after 0x. A leading zero never means octal.
std::optional<uint64_t> ParseUnsigned(std::string_view text);
// The same after an optional sign.
std::optional<int64_t> ParseSigned(std::string_view text);

// A value from `min` to `max`, or an error that names `flag`.
absl::StatusOr<uint64_t> ParseNumberFlag(const std::string& flag, const std::string& text,
                                         uint64_t min, uint64_t max);

// Seconds, or a time with units such as 500ms. Zero means no limit.
absl::StatusOr<absl::Duration> ParseTimeout(const std::string& text);

void AppendDecimal(int64_t value, std::string& out);
// The low `digits` digits, at most 16, in lower case.
void AppendHex(uint64_t value, int digits, std::string& out);

}  // namespace warpstring::cli
