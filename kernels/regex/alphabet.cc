#include "kernels/regex/alphabet.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

// To keep its programs small, RE2 checks only the form of a sequence where any character will do.
bool Alphabet::Takes(const RuneSet& set, uint32_t rune) {
  return rune == Utf8Sequence::kLoose ? set.ContainsAll({0x80, kMaxRune}) : set.Contains(rune);
}

Alphabet::Alphabet(absl::Span<const RuneSet* const> sets, bool by_side) {
  std::vector<const RuneSet*> dividers(sets.begin(), sets.end());
  const RuneSet word({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
  const RuneSet newline = RuneSet::Between('\n', '\n');
  if (by_side) dividers.insert(dividers.end(), {&word, &newline});

  std::vector<uint32_t> cuts = {0, Utf8Sequence::kLoose, Utf8Sequence::kStray};
  for (const RuneSet* set : dividers) {
    for (const RuneRange range : set->ranges())
      cuts.insert(cuts.end(), {range.first, range.last + 1});
  }
  std::ranges::sort(cuts);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());

  // Each set renames the groups of the ranges that it holds, which splits them from the others.
  std::vector<uint32_t> groups(cuts.size());
  uint32_t next_group = 1;
  absl::flat_hash_map<uint32_t, uint32_t> names;
  for (const RuneSet* set : dividers) {
    names.clear();
    const auto rename = [&](size_t range) {
      const auto [entry, added] = names.emplace(groups[range], next_group);
      next_group += added ? 1 : 0;
      groups[range] = entry->second;
    };
    for (const RuneRange range : set->ranges()) {
      size_t i = std::ranges::lower_bound(cuts, range.first) - cuts.begin();
      for (; cuts[i] <= range.last; ++i) rename(i);
    }
    if (Takes(*set, Utf8Sequence::kLoose)) rename(cuts.size() - 2);
  }

  names.clear();
  for (size_t i = 0; i < cuts.size(); ++i) {
    const auto [entry, added] = names.emplace(groups[i], size());
    if (added) examples_.push_back(cuts[i]);
    if (!classes_.empty() && classes_.back() == entry->second) continue;
    starts_.push_back(cuts[i]);
    classes_.push_back(entry->second);
  }
}

uint32_t Alphabet::ClassOf(uint32_t rune) const {
  return classes_[std::ranges::upper_bound(starts_, rune) - starts_.begin() - 1];
}

}  // namespace warpstring
