#pragma once

// The steps for base64, percent escapes and DNA.

#include <cstdint>

#include "kernels/pipeline/pipeline.h"

namespace warpstring {

enum class Base64Alphabet : uint8_t { kStandard, kUrl };

StepPtr MakeBase64Encode(Base64Alphabet alphabet);
// Padding is either left out or complete. As in Python, the last digit's spare bits are ignored.
StepPtr MakeBase64Decode(Base64Alphabet alphabet, bool keep_invalid);

StepPtr MakePercentEncode();
StepPtr MakePercentDecode(bool keep_invalid);

// Reverses each row's bytes, and gives each IUPAC code its complement, in the same case.
StepPtr MakeReverseComplement();

}  // namespace warpstring
