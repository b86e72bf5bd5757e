#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

// Errors from the step factories here and in kernels/bits name the field within the step, such as
// "translate.table". The caller knows the step's index.

StepPtr MakeAddBytes(int32_t delta);
absl::StatusOr<StepPtr> MakeTranslate(std::string_view table);
StepPtr MakeAsciiUpper();
StepPtr MakeAsciiLower();
StepPtr MakeHexEncode();
StepPtr MakeHexDecode(bool keep_invalid);

enum TransformColumn : uint8_t {
  kTransformData,     // The rows' bytes.
  kTransformOffsets,  // rows + 1 int32_t values, from 0.
};

// The last stage of a transform: it returns the rows as they are.
StagePtr MakeRowsOutput();

}  // namespace warpstring
