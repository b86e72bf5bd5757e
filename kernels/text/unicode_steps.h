#pragma once

// The steps that need Unicode's tables. Each gives Python's answer, where a byte that is not UTF-8
// is a character with no properties, as under surrogateescape.

#include <cstdint>
#include <string_view>

#include "kernels/pipeline/pipeline.h"

namespace warpstring {

// Of the tables. scripts/unicode_tables.py reads it from here.
inline constexpr std::string_view kUnicodeVersion = "16.0.0";

StepPtr MakeUnicodeUpper();
StepPtr MakeUnicodeLower();
StepPtr MakeCasefold();

enum class NormalForm : uint8_t { kNfc, kNfd, kNfkc, kNfkd };

StepPtr MakeNormalize(NormalForm form);

// NFD, then drops the characters of category Mn, then NFC.
StepPtr MakeStripAccents();

}  // namespace warpstring
