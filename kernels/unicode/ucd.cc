#include "kernels/unicode/ucd.h"

#include <charconv>
#include <string_view>
#include <utility>

namespace warpstring {
namespace {

#include "kernels/unicode/generated/canonical.inc"
#include "kernels/unicode/generated/case.inc"
#include "kernels/unicode/generated/compatibility.inc"

// The data is a list of entries in hexadecimal. Each names code points: `41` is one, `41-5A` a
// range, and `100/12E` every second of a range. Values may follow, joined by `+`. After `:` all
// code points have the same; after `=` the last value rises along with the code point.
class UcdReader {
 public:
  explicit UcdReader(std::string_view data) : rest_(data) {}

  RuneMappings ReadAll() {
    RuneMappings mappings;
    while (SkipSpace()) {
      const uint32_t first = Number();
      const uint32_t stride = Take('-') ? 1 : Take('/') ? 2 : 0;
      const uint32_t last = stride == 0 ? first : Number();
      const bool rises = Take('=');
      std::vector<uint32_t> values;
      for (bool more = rises || Take(':'); more; more = Take('+')) values.push_back(Number());
      for (uint32_t rune = first; rune <= last; rune += stride == 2 ? 2 : 1) {
        mappings.emplace_hint(mappings.end(), rune, values);
        if (rises) values.back() += stride;
      }
    }
    return mappings;
  }

 private:
  bool Take(char sign) {
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool SkipSpace() {
    while (Take(' ') || Take('\n')) {
    }
    return !rest_.empty();
  }

  uint32_t Number() {
    uint32_t value = 0;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value, 16).ptr;
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  std::string_view rest_;
};

RuneSet ReadUcdSet(std::string_view data) {
  std::vector<RuneRange> ranges;
  for (const auto& entry : UcdReader(data).ReadAll()) ranges.push_back({entry.first, entry.first});
  return RuneSet(std::move(ranges));
}

}  // namespace

RuneMappings CaseMappings(CaseChange change) {
  if (change == CaseChange::kFold) return UcdReader(kFoldData).ReadAll();
  return UcdReader(change == CaseChange::kUpper ? kUpperData : kLowerData).ReadAll();
}

RuneSet CaseIgnorableRunes() { return ReadUcdSet(kCaseIgnorableData); }

RuneSet CasedRunes() { return ReadUcdSet(kCasedData); }

RuneMappings CanonicalDecompositions() { return UcdReader(kCanonicalData).ReadAll(); }

RuneMappings CompatibilityDecompositions() { return UcdReader(kCompatibilityData).ReadAll(); }

RuneSet NeverComposedRunes() { return ReadUcdSet(kNeverComposedData); }

std::map<uint32_t, uint32_t> CombiningClasses() {
  std::map<uint32_t, uint32_t> classes;
  for (const auto& [rune, values] : UcdReader(kCombiningClassData).ReadAll()) {
    classes[rune] = values.front();
  }
  return classes;
}

RuneSet NonspacingMarks() { return ReadUcdSet(kNonspacingData); }

}  // namespace warpstring
