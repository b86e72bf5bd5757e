#pragma once

#include <cstdint>
#include <limits>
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

// Reads the flags that were given, and keeps the first error.
class NumberFlags {
 public:
  // Empty if the flag was not given, or is no T from `min` to `max`.
  template <typename T>
  std::optional<T> Read(const std::string& flag, const std::optional<std::string>& text, T min,
                        T max = std::numeric_limits<T>::max()) {
    if (!text.has_value()) return std::nullopt;
    const absl::StatusOr<uint64_t> value = ParseNumberFlag(flag, *text, min, max);
    status_.Update(value.status());
    return value.ok() ? std::optional(static_cast<T>(*value)) : std::nullopt;
  }

  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

// Seconds, or a time with units such as 500ms. Zero means no limit.
absl::StatusOr<absl::Duration> ParseTimeout(const std::string& text);

void AppendDecimal(int64_t value, std::string& out);
// The low `digits` digits, at most 16, in lower case.
void AppendHex(uint64_t value, int digits, std::string& out);
// Two digits for each byte.
void AppendHexBytes(std::string_view bytes, std::string& out);

}  // namespace warpstring::cli
