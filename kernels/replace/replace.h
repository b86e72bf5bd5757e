#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

class Matcher;

struct Replacement {
  std::string_view bytes;
  // Whether it is repeated for each character of the match. The match is decoded by itself, and
  // each byte that is then not UTF-8 counts as one.
  bool mask = false;
};

// There must be one replacement for all patterns, or one for each. The error's field is
// "replace.replacements".
absl::Status CheckReplacementCount(int64_t replacements, int64_t patterns);

// Copies the replacements, which have at most kMaxBufferBytes in all.
absl::StatusOr<StepPtr> MakeReplace(std::shared_ptr<const Matcher> matcher,
                                    absl::Span<const Replacement> replacements);

}  // namespace warpstring
