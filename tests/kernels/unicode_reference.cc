#include "tests/kernels/unicode_reference.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "kernels/unicode/ucd.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {
namespace {

// Python's surrogateescape gives this plus the byte.
constexpr char32_t kEscapedByte = 0xdc00;

std::u32string RunesOfUtf8(std::string_view row) {
  std::u32string runes;
  for (size_t at = 0; at < row.size();) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(row.data()) + at;
    const Utf8Sequence sequence = DecodeUtf8(bytes, static_cast<int32_t>(row.size() - at));
    runes.push_back(sequence.valid() ? sequence.rune : kEscapedByte + bytes[0]);
    at += sequence.valid() ? sequence.bytes : 1;
  }
  return runes;
}

class PlainUnicode {
 public:
  PlainUnicode() {
    for (uint32_t syllable = 0; syllable < 11172; ++syllable) {
      const uint32_t trail = syllable % 28;
      canonical_[0xac00 + syllable] =
          trail == 0 ? std::vector<uint32_t>{0x1100 + syllable / 588, 0x1161 + syllable % 588 / 28}
                     : std::vector<uint32_t>{0xac00 + syllable - trail, 0x11a7 + trail};
    }
    const RuneSet never = NeverComposedRunes();
    for (const auto& [rune, pair] : canonical_) {
      if (!never.Contains(rune)) composites_[{pair[0], pair[1]}] = rune;
    }
  }

  std::u32string Apply(std::string_view step, const std::u32string& text) const {
    if (step == "upper") return ChangeCase(text, upper_);
    if (step == "lower") return ChangeCase(text, lower_);
    if (step == "casefold") return ChangeCase(text, fold_);
    std::u32string parts = Decomposed(text, step.starts_with("nfk"));
    if (step == "strip_accents") {
      std::erase_if(parts, [&](char32_t rune) { return nonspacing_.Contains(rune); });
      parts = Decomposed(parts, false);
    }
    return step.ends_with('d') ? parts : Composed(parts);
  }

 private:
  template <typename Iterator>
  bool NextIsCased(Iterator next, const Iterator& end) const {
    while (next != end && ignorable_.Contains(*next)) ++next;
    return next != end && cased_.Contains(*next);
  }

  std::u32string ChangeCase(const std::u32string& text, const RuneMappings& mappings) const {
    std::u32string changed;
    for (auto at = text.begin(); at != text.end(); ++at) {
      if (&mappings == &lower_ && *at == U'Σ' &&
          NextIsCased(std::make_reverse_iterator(at), text.rend()) &&
          !NextIsCased(at + 1, text.end())) {
        changed.push_back(U'ς');
      } else if (const auto found = mappings.find(*at); found != mappings.end()) {
        for (const uint32_t rune : found->second) changed.push_back(rune);
      } else {
        changed.push_back(*at);
      }
    }
    return changed;
  }

  uint32_t ClassOf(char32_t rune) const {
    const auto found = classes_.find(rune);
    return found == classes_.end() ? 0 : found->second;
  }

  void Decompose(char32_t rune, bool compatibility, std::u32string& parts) const {
    const RuneMappings& steps =
        compatibility && compatibility_.contains(rune) ? compatibility_ : canonical_;
    if (const auto found = steps.find(rune); found != steps.end()) {
      for (const uint32_t part : found->second) Decompose(part, compatibility, parts);
    } else {
      parts.push_back(rune);
    }
  }

  std::u32string Decomposed(const std::u32string& text, bool compatibility) const {
    std::u32string parts;
    for (const char32_t rune : text) Decompose(rune, compatibility, parts);
    for (size_t i = 1; i < parts.size(); ++i) {
      const uint32_t own = ClassOf(parts[i]);
      for (size_t j = i; own != 0 && j > 0 && ClassOf(parts[j - 1]) > own; --j) {
        std::swap(parts[j - 1], parts[j]);
      }
    }
    return parts;
  }

  std::u32string Composed(const std::u32string& parts) const {
    std::u32string text;
    for (const char32_t rune : parts) {
      // Back over the marks that do not block it, to what may be the last starter.
      auto at = text.rbegin();
      while (at != text.rend() && ClassOf(*at) != 0 && ClassOf(*at) < ClassOf(rune)) ++at;
      const auto found = at == text.rend() ? composites_.end() : composites_.find({*at, rune});
      if (found == composites_.end()) {
        text.push_back(rune);
      } else {
        *at = found->second;
      }
    }
    return text;
  }

  RuneMappings upper_ = CaseMappings(CaseChange::kUpper);
  RuneMappings lower_ = CaseMappings(CaseChange::kLower);
  RuneMappings fold_ = CaseMappings(CaseChange::kFold);
  RuneSet cased_ = CasedRunes();
  RuneSet ignorable_ = CaseIgnorableRunes();
  RuneSet nonspacing_ = NonspacingMarks();
  RuneMappings canonical_ = CanonicalDecompositions();
  RuneMappings compatibility_ = CompatibilityDecompositions();
  std::map<uint32_t, uint32_t> classes_ = CombiningClasses();
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> composites_;
};

}  // namespace

std::string Utf8OfRunes(std::u32string_view runes) {
  std::string text;
  for (const char32_t rune : runes) {
    if (rune >> 8 == kEscapedByte >> 8) {
      text.push_back(static_cast<char>(rune));
    } else {
      AppendUtf8(text, rune);
    }
  }
  return text;
}

std::string ReferenceUnicodeStep(std::string_view step, std::string_view row) {
  static const PlainUnicode kUnicode;
  return Utf8OfRunes(kUnicode.Apply(step, RunesOfUtf8(row)));
}

}  // namespace warpstring
