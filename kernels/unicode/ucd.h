#pragma once

// The parts of the Unicode Character Database that the steps need, as scripts/unicode_tables.py
// wrote them. Each call parses its part anew, so these are for building tables.

#include <cstdint>
#include <map>
#include <vector>

#include "kernels/unicode/rune_set.h"

namespace warpstring {

// Without the code points that stay as they are.
using RuneMappings = std::map<uint32_t, std::vector<uint32_t>>;

enum class CaseChange : uint8_t { kUpper, kLower, kFold };

// For a character that stands alone.
RuneMappings CaseMappings(CaseChange change);
RuneSet CaseIgnorableRunes();
// Those that are not case-ignorable too.
RuneSet CasedRunes();

// One step of each decomposition. The canonical ones leave out Hangul syllables.
RuneMappings CanonicalDecompositions();
RuneMappings CompatibilityDecompositions();
// Those that NFC takes apart for good.
RuneSet NeverComposedRunes();
// Without class 0.
std::map<uint32_t, uint32_t> CombiningClasses();
// Category Mn.
RuneSet NonspacingMarks();

}  // namespace warpstring
