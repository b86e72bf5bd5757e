#include "kernels/distance/candidates.h"

#include <algorithm>
#include <utility>

#include "kernels/distance/work_limits.h"

namespace warpstring {

Candidates::Candidates(RowTable table) : rows(std::move(table)), ascii(rows.IsAscii()) {
  DeviceTable starts;
  DeviceTable long_ones;
  int64_t weight = kSliceWeight;
  for (int32_t row = 0; row < rows.count(); ++row) {
    if (weight >= kSliceWeight) {
      starts.push_back(row);
      weight = 0;
    }
    const int32_t size = rows.Size(row);
    if (size > kShortBytes) long_ones.push_back(row);
    weight += Input::kRowWeight + (size > kShortBytes ? 0 : size);
    longest = std::max(longest, size);
    cells += std::max<int64_t>(size, kMinRowCells);
  }
  slices = static_cast<int32_t>(starts.size());
  long_rows = static_cast<int32_t>(long_ones.size());
  starts.push_back(rows.count());
  starts.insert(starts.end(), long_ones.begin(), long_ones.end());
  index = std::make_shared<const DeviceTable>(std::move(starts));
}

}  // namespace warpstring
