#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "kernels/distance/candidates.h"
#include "kernels/distance/distance.h"
#include "kernels/distance/row_table.h"

namespace warpstring {

inline constexpr char kLopsidedPair[] = "long_row";

// A GPU needs a launch for every few hundred characters of the longer row. That pays only if the
// shorter one gives each launch enough to do.
inline bool PairSuitsDevice(int64_t bytes, int64_t other_bytes) {
  const int64_t longer = std::max(bytes, other_bytes);
  return longer <= (1 << 20) || std::min(bytes, other_bytes) >= longer / 64;
}

// Without `right`, every piece has an even number of rows, which are compared in twos.
StagePtr MakeEditDistanceStage(std::optional<RowTable> right, int64_t expansion);

StagePtr MakeNearestStage(Candidates candidates, const NearestOptions& options, int64_t expansion);

}  // namespace warpstring
