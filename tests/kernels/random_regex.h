#pragma once

#include <string>

#include "tests/kernels/harness.h"

namespace warpstring {

// From all of RE2's syntax, over so few characters that matches are common. RE2 refuses a few.
std::string RandomRegex(Random& random);

// Over few letters, and dense with groups that are empty, repeated, nested or take no part.
std::string RandomRegexOfGroups(Random& random);

// Over the same characters, with bytes that are not UTF-8 among them.
std::string RandomRegexRow(Random& random, int64_t characters);

}  // namespace warpstring
