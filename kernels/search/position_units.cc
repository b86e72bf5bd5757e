#include "kernels/search/position_units.h"

#include <algorithm>
#include <vector>

#include "kernels/search/ascii.h"
#include "kernels/search/unit_marks.h"

namespace warpstring {
namespace {

// Measures the start of one row at a time.
class RowRuler {
 public:
  explicit RowRuler(bool utf16) : utf16_(utf16) {}

  // Prepares for positions up to `last`.
  void Measure(absl::Span<const uint8_t> row, int32_t last) {
    const auto size = static_cast<int32_t>(row.size());
    ascii_bytes_ = SkipAscii(row.data(), 0, last);
    last_ = last;
    groups_.clear();
    if (ascii_bytes_ == last) return;
    int32_t before = ascii_bytes_;
    for (int32_t first = ascii_bytes_; first <= last; first += UnitMarks::kBytes) {
      const int32_t end = std::min(first + UnitMarks::kBytes, size);
      UnitMarks marks = {};
      if (SkipAscii(row.data(), first, end) == end) {
        marks = UnitMarks::ForAscii();
      } else {
        marks.Add(row.data(), size, first, utf16_);
      }
      groups_.push_back({marks, before});
      before += marks.Total();
    }
  }

  uint32_t UnitsBefore(int32_t position) const {
    if (position <= ascii_bytes_) return position;
    const int32_t beyond = position - ascii_bytes_;
    const Group& group = groups_[beyond / UnitMarks::kBytes];
    // Bytes that changed between two reads could count twice.
    return std::min(group.before + group.marks.Before(beyond % UnitMarks::kBytes), last_);
  }

 private:
  struct Group {
    UnitMarks marks;
    int32_t before;
  };

  bool utf16_;
  int32_t last_ = 0;
  int32_t ascii_bytes_ = 0;    // At the row's start.
  std::vector<Group> groups_;  // For the bytes after those.
};

}  // namespace

void ConvertPositions(const HostRows& rows, PositionUnit unit, Columns& columns) {
  if (unit == PositionUnit::kBytes) return;
  const auto entry_rows = Values<uint32_t>(columns[kSearchRows]);
  const auto starts = MutableValues<uint32_t>(columns[kSearchStarts]);
  const auto ends = MutableValues<uint32_t>(columns[kSearchEnds]);
  RowRuler ruler(unit == PositionUnit::kUtf16);
  for (size_t begin = 0, end = 0; begin < ends.size(); begin = end) {
    uint32_t last = 0;
    for (; end < ends.size() && entry_rows[end] == entry_rows[begin]; ++end) {
      last = std::max(last, ends[end]);
    }
    ruler.Measure(rows.Row(static_cast<int32_t>(entry_rows[begin])), static_cast<int32_t>(last));
    for (size_t entry = begin; entry < end; ++entry) {
      starts[entry] = ruler.UnitsBefore(static_cast<int32_t>(starts[entry]));
      ends[entry] = ruler.UnitsBefore(static_cast<int32_t>(ends[entry]));
    }
    if (columns.size() <= kSearchGroupOffsets) continue;
    const auto offsets = Values<uint32_t>(columns[kSearchGroupOffsets]);
    for (const SearchColumn column : {kSearchGroupStarts, kSearchGroupEnds}) {
      for (int32_t& position : MutableValues<int32_t>(columns[column])
                                   .subspan(offsets[begin], offsets[end] - offsets[begin])) {
        if (position >= 0) position = static_cast<int32_t>(ruler.UnitsBefore(position));
      }
    }
  }
}

}  // namespace warpstring
