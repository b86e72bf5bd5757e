#include "kernels/unicode/normal_table.h"

#include <vector>

#include "kernels/unicode/ucd.h"

namespace warpstring {
namespace {

void AppendDecomposed(uint32_t rune, const RuneMappings& steps, std::vector<uint32_t>& parts) {
  if (const uint32_t syllable = rune - hangul::kFirstSyllable; syllable < hangul::kSyllables) {
    parts.push_back(hangul::kFirstLead + syllable / hangul::kTrails / hangul::kVowels);
    parts.push_back(hangul::kFirstVowel + syllable / hangul::kTrails % hangul::kVowels);
    const uint32_t trail = syllable % hangul::kTrails;
    if (trail != 0) parts.push_back(hangul::kNoTrail + trail);
  } else if (const auto step = steps.find(rune); step != steps.end()) {
    for (const uint32_t part : step->second) AppendDecomposed(part, steps, parts);
  } else {
    parts.push_back(rune);
  }
}

std::vector<uint32_t> FullyDecomposed(uint32_t rune, const RuneMappings& steps) {
  std::vector<uint32_t> parts;
  AppendDecomposed(rune, steps, parts);
  return parts;
}

// Each composite but Hangul's, with its pair.
RuneMappings ComposingPairs() {
  RuneMappings pairs = CanonicalDecompositions();
  const RuneSet never = NeverComposedRunes();
  std::erase_if(pairs, [&](const auto& entry) { return never.Contains(entry.first); });
  return pairs;
}

class NormalTableBuilder {
 public:
  explicit NormalTableBuilder(Normalization kind) : composes_(Composes(kind)) {
    if (kind == Normalization::kNfkc || kind == Normalization::kNfkd) {
      steps_.merge(CompatibilityDecompositions());
    }
    if (kind == Normalization::kStripAccents) dropped_ = NonspacingMarks();
  }

  std::shared_ptr<const DeviceTable> Build() && {
    // First what a part says of itself, since decompositions copy that.
    for (const auto& [rune, combining_class] : CombiningClasses()) {
      table_.Add(rune, combining_class << NormalPart::kClassShift | NormalEntry::kAttaches);
    }
    if (composes_) AddSeconds();

    std::vector<RuneRange> decomposing = dropped_.ranges();
    decomposing.push_back(
        {hangul::kFirstSyllable, hangul::kFirstSyllable + hangul::kSyllables - 1});
    for (const auto& step : steps_) decomposing.push_back({step.first, step.first});
    const RuneSet runes(std::move(decomposing));
    for (const RuneRange range : runes.ranges()) {
      for (uint32_t rune = range.first; rune <= range.last; ++rune) AddDecomposition(rune);
    }
    return std::move(table_).Finish();
  }

 private:
  void AddSeconds() {
    constexpr uint32_t kSecond =
        NormalPart::kJoinsBack | NormalEntry::kAttaches | NormalEntry::kMayChange;
    for (const auto& entry : ComposingPairs()) table_.Add(entry.second.back(), kSecond);
    for (uint32_t i = 0; i < hangul::kVowels; ++i) table_.Add(hangul::kFirstVowel + i, kSecond);
    for (uint32_t i = 1; i < hangul::kTrails; ++i) table_.Add(hangul::kNoTrail + i, kSecond);
  }

  void AddDecomposition(uint32_t rune) {
    std::vector<uint32_t> parts = FullyDecomposed(rune, steps_);
    std::erase_if(parts, [&](uint32_t part) { return dropped_.Contains(part); });
    const bool composes_again =
        composes_ && !never_composed_.Contains(rune) && parts == FullyDecomposed(rune, canonical_);
    for (uint32_t& part : parts) part |= table_.Get(part) & NormalEntry::kOfPart;
    const bool attaches = parts.empty() || (parts.front() & NormalEntry::kOfPart) != 0;
    table_.Add(rune, table_.Append(parts.size(), parts) | (attaches ? NormalEntry::kAttaches : 0) |
                         (attaches || !composes_again ? NormalEntry::kMayChange : 0));
  }

  bool composes_;
  RuneMappings canonical_ = CanonicalDecompositions();
  RuneMappings steps_ = canonical_;
  RuneSet never_composed_ = NeverComposedRunes();
  RuneSet dropped_;
  RuneTableBuilder table_;
};

template <Normalization kKind>
std::shared_ptr<const DeviceTable> KeptNormalTable() {
  static const std::shared_ptr<const DeviceTable> table = NormalTableBuilder(kKind).Build();
  return table;
}

std::shared_ptr<const DeviceTable> BuildCompositionTable() {
  using Bucket = CompositionTable::Bucket;
  auto words =
      std::make_shared<DeviceTable>(CompositionTable::kBuckets * sizeof(Bucket) / sizeof(uint32_t));
  const CompositionTable table = {words->data()};
  const auto put = [&](const Bucket& bucket) {
    StoreAligned(words->data(), table.Find(bucket.first, bucket.second), bucket);
  };
  const RuneMappings pairs = ComposingPairs();
  const std::map<uint32_t, uint32_t> marks = CombiningClasses();
  for (const auto& [composite, pair] : pairs) {
    if (marks.contains(pair[1])) continue;
    put({FullyDecomposed(pair[0], pairs).back(), pair[1], NormalPart::kNothing});
  }
  for (const auto& [composite, pair] : pairs) put({pair[0], pair[1], composite});
  return words;
}

}  // namespace

std::shared_ptr<const DeviceTable> NormalTableFor(Normalization kind) {
  if (kind == Normalization::kNfc) return KeptNormalTable<Normalization::kNfc>();
  if (kind == Normalization::kNfd) return KeptNormalTable<Normalization::kNfd>();
  if (kind == Normalization::kNfkc) return KeptNormalTable<Normalization::kNfkc>();
  if (kind == Normalization::kNfkd) return KeptNormalTable<Normalization::kNfkd>();
  return KeptNormalTable<Normalization::kStripAccents>();
}

std::shared_ptr<const DeviceTable> SharedCompositionTable() {
  static const std::shared_ptr<const DeviceTable> table = BuildCompositionTable();
  return table;
}

}  // namespace warpstring
