#include "kernels/unicode/rune_set.h"

#include <algorithm>
#include <utility>

namespace warpstring {

RuneSet::RuneSet(std::vector<RuneRange> ranges) {
  std::ranges::sort(ranges);
  for (const RuneRange range : ranges) {
    if (!ranges_.empty() && range.first <= ranges_.back().last + 1) {
      ranges_.back().last = std::max(ranges_.back().last, range.last);
    } else {
      ranges_.push_back(range);
    }
  }
}

int64_t RuneSet::size() const {
  int64_t size = 0;
  for (const RuneRange range : ranges_) size += range.last - range.first + 1;
  return size;
}

bool RuneSet::ContainsAll(RuneRange range) const {
  const auto found = std::ranges::lower_bound(ranges_, range.last, {}, &RuneRange::last);
  return found != ranges_.end() && found->first <= range.first;
}

RuneSet RuneSet::operator|(const RuneSet& other) const {
  std::vector<RuneRange> both = ranges_;
  both.insert(both.end(), other.ranges_.begin(), other.ranges_.end());
  return RuneSet(std::move(both));
}

RuneSet RuneSet::operator~() const {
  RuneSet rest;
  uint32_t next = 0;
  for (const RuneRange range : ranges_) {
    if (range.first > next) rest.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kMaxRune) rest.ranges_.push_back({next, kMaxRune});
  return rest;
}

}  // namespace warpstring
