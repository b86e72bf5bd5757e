#pragma once

#include <string_view>

#include "kernels/regex/syntax.h"

namespace warpstring {

// Why our tables might answer otherwise than RE2 for a regex, as a sentence for people. Empty for
// nearly all.
std::string_view FindObstacle(const RegexSyntax& syntax);

// Whether RE2 may match text that the tree does not.
bool MergesOddly(const RegexSyntax& syntax);

}  // namespace warpstring
