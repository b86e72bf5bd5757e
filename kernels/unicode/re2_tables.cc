#include "kernels/unicode/re2_tables.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {
namespace {

uint32_t RuneAt(std::string_view text, size_t index) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  const auto size = static_cast<int32_t>(text.size());
  const int32_t start = SequenceStart(bytes, size, static_cast<int32_t>(index));
  return DecodeUtf8(bytes + start, size - start).rune;
}

// Each run of the class in a text of all code points is one of its ranges.
RuneSet Probe(std::string_view name) {
  const uint32_t last = name.starts_with("\\p") ? kMaxRune : 0x7f;
  std::string all;
  for (uint32_t rune = 0; rune <= last; ++rune) AppendUtf8(all, rune);
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(64 << 20);
  const RE2 run(std::string(name) + "+", options);
  std::vector<RuneRange> ranges;
  re2::StringPiece found;
  for (size_t at = 0; run.Match(all, at, all.size(), RE2::UNANCHORED, &found, 1);) {
    const size_t begin = found.data() - all.data();
    at = begin + found.size();
    ranges.push_back({RuneAt(all, begin), RuneAt(all, at - 1)});
  }
  return RuneSet(std::move(ranges));
}

std::vector<CaseFold> ProbeFolds() {
  // Beside letters, these have cases: Roman numerals, the iota subscript and circled letters.
  const RuneSet candidates = NamedClass("\\p{Lu}") | NamedClass("\\p{Ll}") | NamedClass("\\p{Lt}") |
                             RuneSet({{0x2160, 0x217f}, {0x345, 0x345}, {0x24b6, 0x24e9}});
  std::vector<CaseFold> folds;
  for (const RuneRange range : candidates.ranges()) {
    for (uint32_t rune = range.first; rune <= range.last; ++rune) {
      const RE2 cases(absl::StrCat("(?i)\\x{", absl::Hex(rune), "}"));
      std::string lowest;
      std::string highest;
      if (cases.PossibleMatchRange(&lowest, &highest, 8) && lowest != highest) {
        folds.push_back({rune, RuneAt(lowest, 0)});
      }
    }
  }
  return folds;
}

}  // namespace

const RuneSet& NamedClass(std::string_view name) {
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::map<std::string, RuneSet, std::less<>>;
  const std::lock_guard lock(mutex);
  const auto found = known.find(name);
  return found != known.end() ? found->second : known.emplace(name, Probe(name)).first->second;
}

const std::vector<CaseFold>& CaseFolds() {
  static const auto& folds = *new std::vector(ProbeFolds());
  return folds;
}

RuneSet WithOtherCases(const RuneSet& runes) {
  static const auto& by_lowest = *new std::vector([] {
    std::vector<CaseFold> folds = CaseFolds();
    std::ranges::sort(folds, {}, &CaseFold::lowest);
    return folds;
  }());
  const std::vector<CaseFold>& folds = CaseFolds();
  std::vector<RuneRange> ranges = runes.ranges();
  for (const RuneRange range : runes.ranges()) {
    for (auto fold = std::ranges::lower_bound(folds, range.first, {}, &CaseFold::rune);
         fold != folds.end() && fold->rune <= range.last; ++fold) {
      for (const CaseFold other :
           std::ranges::equal_range(by_lowest, fold->lowest, {}, &CaseFold::lowest)) {
        if (other.rune < range.first || other.rune > range.last) {
          ranges.push_back({other.rune, other.rune});
        }
      }
    }
  }
  return RuneSet(std::move(ranges));
}

bool FoldsLatin1() {
  static const bool folds = RE2::FullMatch("\xc9", RE2("(?i)\\xe9", RE2::Latin1));
  return folds;
}

}  // namespace warpstring
