#pragma once

// Unicode data as the linked RE2 has it. Its tables are private and differ between its versions, so
// they are learnt by asking it, once for each process. Thread-safe.

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/unicode/rune_set.h"

namespace warpstring {

// The code points of a class that RE2 knows by name: `\d`, `[[:alpha:]]` or `\p{Greek}`. The first
// use of a `\p` class takes some 20 ms.
const RuneSet& NamedClass(std::string_view name);

// A code point that equals others when case is ignored, and the lowest of them all.
struct CaseFold {
  uint32_t rune;
  uint32_t lowest;
};

// Ascending by rune. The first use takes some 100 ms.
const std::vector<CaseFold>& CaseFolds();

// The set with every code point that equals one of its own when case is ignored.
RuneSet WithOtherCases(const RuneSet& runes);

// Whether RE2's Latin-1 mode ignores the case of more than A to Z, as older versions do.
bool FoldsLatin1();

}  // namespace warpstring
