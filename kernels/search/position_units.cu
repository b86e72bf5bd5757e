#include <limits>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/search/ascii.h"
#include "kernels/search/position_units.h"
#include "kernels/search/unit_marks.h"

namespace warpstring {
namespace {

// Measures a whole batch. No character spans two rows, so a row's units are a difference.
struct BatchRuler {
  UnitMarks* marks;
  int32_t* before;

  WS_DEVICE int32_t UnitsBefore(int32_t position) const {
    const int32_t group = position / UnitMarks::kBytes;
    return before[group] + marks[group].Before(position % UnitMarks::kBytes);
  }
};

BatchRuler MeasureAsync(bool utf16, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const RowFinder finder = batch.row_finder();
  const int32_t groups = rows.bytes / UnitMarks::kBytes + 1;  // The end is a position too.
  const BatchRuler ruler = {workspace.Allocate<UnitMarks>(groups),
                            workspace.Allocate<int32_t>(groups + 1)};
  ForEachAsync(
      groups,
      [=] WS_KERNEL(int32_t group) {
        const int32_t begin = group * UnitMarks::kBytes;
        const int32_t end = Min(begin + UnitMarks::kBytes, rows.bytes);
        UnitMarks marks = {};
        if (begin == end || IsAsciiGroup(rows.data, group)) {
          marks = UnitMarks::ForAscii();
        } else {
          finder.ForEachRowIn(begin, end, [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
            marks.Add(rows.data + row_begin, row_end - row_begin, begin - row_begin, utf16);
          });
        }
        ruler.marks[group] = marks;
        ruler.before[group] = marks.Total();
      },
      workspace);
  PrefixSumAsync(ruler.before, groups, workspace);
  return ruler;
}

}  // namespace

void ConvertPositionsAsync(const DevicePositions& positions, PositionUnit unit,
                           DeviceBatch& batch) {
  if (unit == PositionUnit::kBytes || positions.count == 0) return;
  if (positions.count > std::numeric_limits<int32_t>::max()) {
    batch.workspace().Update(absl::ResourceExhaustedError("too many positions for one batch"));
    return;
  }
  const BatchRuler ruler = MeasureAsync(unit == PositionUnit::kUtf16, batch);
  const int32_t* offsets = batch.rows().offsets;
  ForEachAsync(
      static_cast<int32_t>(positions.count),
      [=] WS_KERNEL(int32_t entry) {
        if (static_cast<int32_t>(positions.starts[entry]) < 0) return;
        const int32_t row_begin = offsets[positions.rows[entry]];
        const int32_t earlier = ruler.UnitsBefore(row_begin);
        const auto convert = [&](uint32_t& position) {
          position = ruler.UnitsBefore(row_begin + static_cast<int32_t>(position)) - earlier;
        };
        convert(positions.starts[entry]);
        convert(positions.ends[entry]);
      },
      batch.workspace());
}

}  // namespace warpstring
