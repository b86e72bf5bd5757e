#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

class Matcher;

// A reference costs time for each match even if its group is empty, so no limit on output bounds
// it.
inline constexpr int kMaxRewriteReferences = 64;
inline constexpr int32_t kMaxPseudonymDigits = 64;
inline constexpr int32_t kDefaultPseudonymDigits = 16;

enum class ReplacementKind : uint8_t {
  kText,
  // Repeated for each character of what it replaces. That is decoded by itself, and each byte that
  // is then not UTF-8 counts as one.
  kMask,
  // As in RE2: \0 is the whole match, \1 to \9 are its groups, and \\ is a backslash.
  kRewrite,
  // A prefix, which the HMAC-SHA256 of what it replaces follows in hexadecimal.
  kPseudonym,
};

struct Replacement {
  std::string_view bytes;
  ReplacementKind kind = ReplacementKind::kText;
  // What is replaced: 0 is the whole match. A match stays as it is if this group took no part.
  int32_t group = 0;
  // For a pseudonym. No error or operation's key holds `key`.
  std::string_view key;
  int32_t hex_digits = kDefaultPseudonymDigits;
};

// The errors of these three have the field "replace.replacements", and an index if they are about
// one replacement or pattern.

// There must be one replacement for all patterns, or one for each.
absl::Status CheckReplacementCount(int64_t replacements, int64_t patterns);

// Whatever does not depend on the patterns.
absl::Status CheckReplacements(absl::Span<const Replacement> replacements);

// Makes both checks, and refuses a group that its pattern lacks. Copies the replacements, which
// have at most kMaxBufferBytes in all.
absl::StatusOr<StepPtr> MakeReplace(std::shared_ptr<const Matcher> matcher,
                                    absl::Span<const Replacement> replacements);

}  // namespace warpstring
