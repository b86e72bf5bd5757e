#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kernels/regex/syntax.h"

namespace warpstring {

inline constexpr size_t kMaxClauses = 3;
inline constexpr size_t kMaxRequiredBytes = 16;

// Every match holds one of these literals, if the case of A to Z is ignored. They are in lower
// case.
using Clause = std::vector<std::string>;

// Up to kMaxClauses that are worth looking for, the most telling first.
std::vector<Clause> RequiredLiterals(const RegexSyntax& syntax);

}  // namespace warpstring
