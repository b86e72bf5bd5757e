#include "kernels/search/whole_word.h"

#include "kernels/unicode/re2_tables.h"

namespace warpstring {
namespace {

DeviceTable BuildWordTable() {
  // Kana's marks for voicing, length and repetition, which Unicode gives to no one script.
  const RuneSet kana_marks(
      {{0x3031, 0x3035}, {0x3099, 0x309a}, {0x30fc, 0x30fc}, {0xff70, 0xff70}, {0xff9e, 0xff9f}});
  const RuneSet unspaced = NamedClass("\\p{Han}") | NamedClass("\\p{Hiragana}") |
                           NamedClass("\\p{Katakana}") | NamedClass("\\p{Thai}") | kana_marks;
  const RuneSet words = (NamedClass("\\p{L}") | NamedClass("\\p{M}") | NamedClass("\\p{Nd}") |
                         RuneSet::Between('_', '_')) &
                        ~unspaced;
  DeviceTable table(kMaxRune / 32 + 1);
  for (const RuneRange range : words.ranges()) {
    for (uint32_t rune = range.first; rune <= range.last; ++rune) {
      table[rune / 32] |= 1U << (rune % 32);
    }
  }
  return table;
}

}  // namespace

const std::shared_ptr<const DeviceTable>& WordTable() {
  static const auto& table =
      *new std::shared_ptr(std::make_shared<const DeviceTable>(BuildWordTable()));
  return table;
}

}  // namespace warpstring
