#pragma once

// The steps on characters that need no tables. Each gives Python's answer, where a byte that is not
// UTF-8 is a character of its own, as under surrogateescape.

#include <cstdint>
#include <optional>

#include "kernels/pipeline/pipeline.h"

namespace warpstring {

// s.strip()
StepPtr MakeTrim();
// " ".join(s.split())
StepPtr MakeCollapseWhitespace();
// s[start:stop]
StepPtr MakeSlice(std::optional<int32_t> start, std::optional<int32_t> stop);
// s[::-1]
StepPtr MakeReverse();

}  // namespace warpstring
