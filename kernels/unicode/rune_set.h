#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace warpstring {

inline constexpr uint32_t kMaxRune = 0x10ffff;

// Both ends are included.
struct RuneRange {
  uint32_t first;
  uint32_t last;

  auto operator<=>(const RuneRange&) const = default;
};

// A set of code points.
class RuneSet {
 public:
  RuneSet() = default;
  // They may come in any order, and overlap.
  explicit RuneSet(std::vector<RuneRange> ranges);
  static RuneSet Between(uint32_t first, uint32_t last) { return RuneSet({{first, last}}); }

  // Ascending, with gaps between them.
  const std::vector<RuneRange>& ranges() const { return ranges_; }
  int64_t size() const;
  bool Contains(uint32_t rune) const { return ContainsAll({rune, rune}); }
  bool ContainsAll(RuneRange range) const;

  RuneSet operator|(const RuneSet& other) const;
  RuneSet operator&(const RuneSet& other) const { return ~(~*this | ~other); }
  RuneSet operator~() const;
  bool operator==(const RuneSet&) const = default;

 private:
  std::vector<RuneRange> ranges_;
};

}  // namespace warpstring
