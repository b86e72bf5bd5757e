#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "kernels/text/unicode_steps.h"
#include "kernels/transform/transform.h"
#include "kernels/unicode/ucd.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/unicode_reference.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

const std::map<std::string, StepPtr>& UnicodeSteps() {
  static const std::map<std::string, StepPtr> kSteps = {{"upper", MakeUnicodeUpper()},
                                                        {"lower", MakeUnicodeLower()},
                                                        {"casefold", MakeCasefold()},
                                                        {"nfc", MakeNormalize(NormalForm::kNfc)},
                                                        {"nfd", MakeNormalize(NormalForm::kNfd)},
                                                        {"nfkc", MakeNormalize(NormalForm::kNfkc)},
                                                        {"nfkd", MakeNormalize(NormalForm::kNfkd)},
                                                        {"strip_accents", MakeStripAccents()}};
  return kSteps;
}

OperationPtr UnicodeTransform(const std::string& step) {
  return Transform({UnicodeSteps().at(step)});
}

std::string TimesOver(int64_t count, std::string_view text) {
  std::string repeated;
  for (; count > 0; --count) repeated += text;
  return repeated;
}

// As zlib's.
uint32_t UnicodeChecksum(std::string_view text) {
  std::array<uint32_t, 256> steps = {};
  for (uint32_t byte = 0; byte < steps.size(); ++byte) {
    uint32_t& step = steps[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) step = step >> 1 ^ (step % 2 * 0xedb88320);
  }
  uint32_t sum = ~0U;
  for (const char byte : text) sum = sum >> 8 ^ steps[static_cast<uint8_t>(sum ^ byte)];
  return ~sum;
}

// Groups of characters that act on each other. U+DCxx stands for the byte xx.
const std::vector<std::u32string>& TrickyAlphabets() {
  static const std::vector<std::u32string> kAlphabets = {
      U"aZ .'@[`{Яяё中\u00c9\u00e9\U00010400\U00010428\U0001e922",
      U"\u00df\u0130\u0131\u0149\u017f\u01c5\u023a\u0390\u1e9e\u1f88\u212a\u2c65\ufb03\u1e96a",
      U"ΣΣσςΑa1 .'\u00ad\u0301\u0345\u02b0\u2019\U000e0100",
      U"Σ.........''''\u0301\u0301\u2019\U000e0100",
      U"aeo\u00e9\u1ead\u01d6\u0300\u0301\u0302\u0304\u0308\u0316\u031b\u0323\u0327\u0344\u034f",
      U"\u0301\u0316\u0323\u0334\u0345\u05b0\u0f71\u0f72\u0f73\U0001d165\U0001d16d\u302e\u03b1",
      U"\u1100\u1112\u1113\u1161\u1175\u11a7\u11a8\u11c2\uac00\uac01\ud7a3\u3131\u314f\u0301",
      U"\u09c7\u09be\u09d7\u0cc6\u0cc2\u0cd5\u0dd9\u0dcf\u0dca\u0915\u093c\u094d\u0958",
      (U"\U00016d63\U00016d67\U00016d68\U00016d69\U0001138b\U000113c2\U000113c5\U000113b8"
       U"\U0001611e\U0001611f\U00016121\U00016129"),
      U"\ufdfa\u3300\u00a8\u00bd\uff76\uff9e\u304b\u3099\u1e9b\u0323\u212b\U0002f800\U0001d15e",
      {0xdc80, 0xdc81, 0xdca3, 0xdcbf, 0xdcc0, 0xdccc, 0xdcce, 0xdce0, 0xdced, 0xdcf0, 0xdcf4,
       0xdcff, U'e', 0x301}};
  return kAlphabets;
}

// Half of the time the rows are cut from one text at any byte.
TestRows TrickyRows(Random& random, int64_t characters) {
  const auto pick = [&](const auto& from) { return from[random.Bits() % from.size()]; };
  const bool cut_anywhere = random.Between(0, 1) == 0;
  const int64_t usual = int64_t{4} << random.Between(0, 5);
  TestRows rows;
  std::string carried;
  while (characters > 0) {
    std::u32string alphabet = pick(TrickyAlphabets());
    if (random.Between(0, 2) == 0) alphabet += pick(TrickyAlphabets());
    std::u32string runes(random.Between(0, usual), U'\0');
    for (char32_t& rune : runes) rune = pick(alphabet);
    characters -= std::ssize(runes) + 1;
    std::string& row = rows.emplace_back(carried + Utf8OfRunes(runes));
    const int64_t kept = std::ssize(row) - (cut_anywhere ? random.Between(0, 3) : 0);
    carried = row.substr(std::max<int64_t>(kept, 0));
    row.resize(row.size() - carried.size());
  }
  return rows;
}

TestRows ReferenceUnicodeRows(const std::string& step, TestRows rows) {
  for (std::string& row : rows) row = ReferenceUnicodeStep(step, row);
  return rows;
}

class UnicodeTest : public BackendTest {
 protected:
  void ExpectOnce(const std::string& step, const TestRows& rows, const TestRows& expected) const {
    const RunResult result = RunOnce(UnicodeTransform(step), rows);
    EXPECT_TRUE(Gives(result, RowsAsColumns(expected))) << step;
    EXPECT_FALSE(result.fell_back) << step;
  }

  static int64_t Million() { return ShortTests() ? 300 : 1'000'000; }
};

TEST_P(UnicodeTest, GivesPythonsAnswers) {
  const std::map<std::string, std::vector<std::pair<std::string, std::string>>> examples = {
      {"upper",
       {{"Straße", "STRASSE"},
        {"\u0390\ufb03", "\u0399\u0308\u0301FFI"},
        {"\U00010428ı", "\U00010400I"},
        {"я\xd1", "Я\xd1"},
        {"\x8f\xc1\xa1\xed\xa0\x80z", "\x8f\xc1\xa1\xed\xa0\x80Z"}}},
      {"lower",
       {{"ΟΔΟΣ", "οδος"},
        {"Σ", "σ"},
        {"ΑΣ", "ας"},
        {"ΑΣ.Α ΑΣ. Α'Σ 1Σ", "ασ.α ας. α'ς 1σ"},
        {"A\xffΣ AΣ\xffz", "a\xffσ aς\xffz"},
        {"\u0130\u212a\u023a", "i\u0307k\u2c65"},
        {"\U0001e900", "\U0001e922"}}},
      {"casefold", {{"ΟΔΟΣ οδος", "οδοσ οδοσ"}, {"\u1e9e\u00df\uab70", "ssss\u13a0"}}},
      {"nfc",
       {{"e", "e"},
        {"\u0301e\u0301", "\u0301\u00e9"},
        {"\u1100\u1161\u11a8\uac00\u11a7", "\uac01\uac00\u11a7"},
        {"\u1e0b\u0323", "\u1e0d\u0307"},
        {"a\u0305\u0301", "a\u0305\u0301"},
        {"\u212b\u0958", "\u00c5\u0915\u093c"},
        {"e\xff\u0301", "e\xff\u0301"}}},
      {"nfd",
       {{"\ud7a3", "\u1112\u1175\u11c2"},
        {"\u00e9\u0316", "e\u0316\u0301"},
        {"\u0316\ufb03", "\u0316\ufb03"}}},
      {"nfkc", {{"\uff76\uff9e\ufb03", "\u30acffi"}, {"\u1e9b\u0323\U0001d400", "\u1e69A"}}},
      {"nfkd", {{"\u3300\u00bd", "\u30a2\u30cf\u309a\u30fc\u30c81\u20442"}}},
      {"strip_accents",
       {{"Crème brûlée, ёж, 한글, øß", "Creme brulee, еж, 한글, øß"},
        {"\u0301", ""},
        {"\u1100\u0301\u1161", "\uac00"},
        // The bytes that come together were never one character, so they compose with nothing.
        {"\u1100\xe1\u0301\x85\xa1", "\u1100\u1161"}}}};
  for (const auto& [step, pairs] : examples) {
    SCOPED_TRACE(step);
    TestRows rows;
    TestRows expected;
    for (const auto& [row, answer] : pairs) {
      rows.push_back(row);
      expected.push_back(answer);
    }
    ExpectAlways(UnicodeTransform(step), rows, RowsAsColumns(expected));
    EXPECT_EQ(ReferenceUnicodeRows(step, rows), expected);
  }
}

TEST_P(UnicodeTest, EveryCodePointHasPythonsChecksum) {
  if (ShortTests()) GTEST_SKIP() << "too long for a sanitizer";
  const std::map<std::string, uint32_t> checksums = {
#include "tests/kernels/unicode_checksums.inc"
  };
  // The sigmas show whether a character is cased or ignorable.
  TestRows probe(1);
  for (const RuneRange plane : {RuneRange{0, 0xd7ff}, {0xe000, 0x2ffff}, {0xe0000, 0xe0fff}}) {
    for (char32_t c = plane.first; c <= plane.last; ++c) {
      probe[0] += Utf8OfRunes(std::u32string{c, U'Σ', U' ', U'a', c, U'Σ', U' '});
    }
  }
  for (const auto& [step, checksum] : checksums) {
    const RunResult result = RunOnce(UnicodeTransform(step), probe);
    ASSERT_TRUE(result.status.ok() && !result.fell_back) << step << result.status;
    EXPECT_EQ(UnicodeChecksum(result.columns[kTransformData]), checksum) << step;
  }
}

TEST_P(UnicodeTest, EveryDecompositionComposesAsInTheReference) {
  if (ShortTests()) GTEST_SKIP() << "too long for a sanitizer";
  std::u32string runes;
  for (const auto& entry : CanonicalDecompositions()) runes.push_back(entry.first);
  for (char32_t syllable = 0xac00; syllable <= 0xd7a3; ++syllable) runes.push_back(syllable);
  const std::string parts = ReferenceUnicodeStep("nfd", Utf8OfRunes(runes));
  ExpectOnce("nfc", {parts}, {ReferenceUnicodeStep("nfc", parts)});
}

TEST_P(UnicodeTest, MixedRowsMatchTheReference) {
  Random random(61);
  for (int round = 0; round < (ShortTests() ? 1 : 8); ++round) {
    const TestRows rows = TrickyRows(random, ShortTests() ? 500 : 3000);
    for (const auto& entry : UnicodeSteps()) {
      const std::string& step = entry.first;
      SCOPED_TRACE(testing::Message() << step << " in round " << round);
      const TestRows expected = ReferenceUnicodeRows(step, rows);
      if (round == 1) ExpectAlways(UnicodeTransform(step), rows, RowsAsColumns(expected));
      ExpectOnce(step, rows, expected);
    }
  }
}

// In a larger batch, a neighbour would cover up a wrong decision that nothing changes.
TEST_P(UnicodeTest, ShortRowsAloneMatchTheReference) {
  Random random(62);
  for (int round = 0; round < (ShortTests() ? 2 : 250); ++round) {
    const std::u32string& alphabet = TrickyAlphabets()[round % TrickyAlphabets().size()];
    std::u32string runes(random.Between(0, 17), U'x');
    for (int i = 0; i < 3; ++i) runes.push_back(alphabet[random.Bits() % alphabet.size()]);
    for (const auto& entry : UnicodeSteps()) {
      const TestRows rows = {Utf8OfRunes(runes)};
      ExpectOnce(entry.first, rows, ReferenceUnicodeRows(entry.first, rows));
    }
  }
  ExpectOnce("nfd", {"a\u0301\u0316"}, {"a\u0316\u0301"});
  ExpectOnce("nfc", {"a\u0305", "\u0316"}, {"a\u0305", "\u0316"});
  ExpectOnce("nfd", {"a\x81\u0301\u0316"}, {"a\x81\u0316\u0301"});
  ExpectOnce("nfc", {"a\xcc", "\x81"}, {"a\xcc", "\x81"});
}

TEST_P(UnicodeTest, EmptyRowsAndChains) {
  std::vector<StepPtr> steps;
  for (const auto& entry : UnicodeSteps()) steps.push_back(entry.second);
  Random random(63);
  for (const TestRows& rows : {TestRows{}, TestRows{"", ""}, TrickyRows(random, 300)}) {
    TestRows expected = rows;
    for (const auto& entry : UnicodeSteps()) expected = ReferenceUnicodeRows(entry.first, expected);
    EXPECT_TRUE(Gives(RunOnce(Transform(steps), rows), RowsAsColumns(expected)));
  }
}

TEST_P(UnicodeTest, SigmaLooksPastAnyNumberOfIgnorables) {
  TestRows rows;
  for (const int64_t count : {int64_t{15}, int64_t{16}, int64_t{17}, int64_t{33}, int64_t{70}}) {
    for (const char* ignorable : {".", "\u0301", "\u2019", "\U000e0100"}) {
      const std::string gap = TimesOver(count, ignorable);
      for (const char* before : {"", "A", "\U00010400", "1", "\xe2\x80"}) {
        for (const char* after : {"", "\u212a", "中", "Σ"}) {
          rows.push_back(before + gap + "Σ" + gap + after);
        }
      }
    }
  }
  ExpectOnce("lower", rows, ReferenceUnicodeRows("lower", rows));

  const std::string marks = TimesOver(Million(), "\u0301");
  ExpectOnce("lower", {"A" + marks + "Σ" + marks + "Σ" + marks, "A", marks + "Σ"},
             {"a" + marks + "σ" + marks + "ς" + marks, "a", marks + "σ"});
}

TEST_P(UnicodeTest, AMillionMarksAreSortedAndComposed) {
  // The two marks of class 230 keep their order, and the first composes from behind the others.
  const int64_t each = Million() / 3;
  const TestRows rows = {"a" + TimesOver(each, "\u0301\u0316\u0300") + "z", "\u0316"};
  const std::string below = TimesOver(each, "\u0316");
  const std::string above = "\u0300" + TimesOver(each - 1, "\u0301\u0300") + "z";
  ExpectOnce("nfd", rows, {"a" + below + "\u0301" + above, "\u0316"});
  ExpectOnce("nfc", rows, {"\u00e1" + below + above, "\u0316"});
  ExpectOnce("strip_accents", rows, {"az", ""});
}

TEST_P(UnicodeTest, RunsOfEveryClassMatchTheReference) {
  std::u32string marks;
  for (const auto& entry : CombiningClasses()) marks.push_back(entry.first);
  Random random(64);
  TestRows rows;
  for (const int length : {3, 4, 5, 31, 32, 33, 34, 600}) {
    std::u32string runes;
    for (const char32_t base : {U'\u03b1', U'o', U'o'}) {
      for (int i = 0; i < length; ++i) runes.push_back(marks[random.Bits() % marks.size()]);
      runes += {base, U'\u0345', U'\u0301', U'\u031b'};
    }
    rows.push_back(Utf8OfRunes(runes));
  }
  for (const char* step : {"nfc", "nfkd", "strip_accents"}) {
    ExpectOnce(step, rows, ReferenceUnicodeRows(step, rows));
  }
}

TEST_P(UnicodeTest, RepeatedHangulVowelsStayOnTheDevice) {
  const int64_t count = Million() / 10;
  ExpectOnce("nfkc", {"\u3131" + TimesOver(count + 1, "\u3160")},
             {"\uaddc" + TimesOver(count, "\u1172")});
}

TEST_P(UnicodeTest, OnlyAnEndlessChainOfVowelSignsGoesToTheCpu) {
  const auto results =
      RunTogether(UnicodeTransform("nfc"),
                  {{"e\u0301"}, {"", TimesOver(1001, "\U000113c2")}, {TimesOver(9, "\U000113c2")}});
  EXPECT_TRUE(Gives(results[0], RowsAsColumns({"\u00e9"})));
  EXPECT_TRUE(Gives(results[1], RowsAsColumns({"", TimesOver(500, "\U000113c5") + "\U000113c2"})));
  EXPECT_TRUE(Gives(results[2], RowsAsColumns({TimesOver(4, "\U000113c5") + "\U000113c2"})));
  EXPECT_EQ(results[1].fell_back, on_device());
  EXPECT_FALSE(results[0].fell_back || results[2].fell_back);
}

// The piece that keeps its size runs in a batch of its own, and still counts.
TEST_P(UnicodeTest, GrowthIsCountedExactlyOverAllPieces) {
  for (const auto& [step, row, grown] :
       {std::tuple{"upper", "\u0390\u0390", 12}, std::tuple{"nfkd", "\ufdfa", 33}}) {
    for (const int spare : {0, -1}) {
      Budget replies(1000);
      ReplyQuota quota(1000, replies);
      StepQuota room(5 + grown + spare, 9);
      Piece plain = {.input = Input::FromLines("plain"), .quota = &quota, .step_quota = &room};
      Piece growing = {.input = Input::FromLines(row), .quota = &quota, .step_quota = &room};
      Piece other = {.input = Input::FromLines(row), .quota = &quota};
      StageTimes times;
      ASSERT_TRUE(backend().Run(0, *UnicodeTransform(step), {&plain}, times).ok());
      ASSERT_TRUE(backend().Run(0, *UnicodeTransform(step), {&growing, &other}, times).ok());
      EXPECT_EQ(other.outcome.columns[kTransformData], ReferenceUnicodeStep(step, row));
      if (spare == 0) {
        EXPECT_EQ(growing.outcome.columns, other.outcome.columns);
      } else {
        EXPECT_THAT(growing.outcome.status,
                    FailsWith(absl::StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
      }
    }
  }
}

WS_ON_EVERY_BACKEND(UnicodeTest);

}  // namespace
}  // namespace warpstring
