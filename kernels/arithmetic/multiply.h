#pragma once

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

// Multiplication runs on rows like everything else: a row is one pair of int32_t factors.
inline constexpr int32_t kFactorPairBytes = 8;

// The data of such rows, for Input::FromFixed. The spans have the same length.
std::string PairFactors(absl::Span<const int32_t> left, absl::Span<const int32_t> right);

enum MultiplyColumn : uint8_t {
  kProducts,  // One int32_t a pair, wrapped.
};

// Takes only rows of kFactorPairBytes, with no steps before it.
StagePtr MakeMultiply();

}  // namespace warpstring
