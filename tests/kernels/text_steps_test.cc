#include "kernels/text/text_steps.h"

#include <algorithm>
#include <limits>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/text/whitespace.h"
#include "kernels/unicode/utf8.h"
#include "tests/kernels/harness.h"
#include "tests/support/gpu.h"

namespace warpstring {
namespace {

using TextStepsTest = BackendTest;
WS_ON_EVERY_BACKEND(TextStepsTest);

using CharacterList = std::vector<std::string>;

std::string Utf8Of(uint32_t rune) {
  std::string text;
  AppendUtf8(text, rune);
  return text;
}

// The code points for which Python's str.isspace is true.
const std::set<std::string>& PythonSpaces() {
  static const std::set<std::string> kSpaces = [] {
    std::set<std::string> spaces;
    for (const uint32_t rune :
         {0x9,    0xa,    0xb,    0xc,    0xd,    0x1c,   0x1d,   0x1e,   0x1f,   0x20,
          0x85,   0xa0,   0x1680, 0x2000, 0x2001, 0x2002, 0x2003, 0x2004, 0x2005, 0x2006,
          0x2007, 0x2008, 0x2009, 0x200a, 0x2028, 0x2029, 0x202f, 0x205f, 0x3000}) {
      spaces.insert(Utf8Of(rune));
    }
    return spaces;
  }();
  return kSpaces;
}

// By the Unicode Standard's table of well-formed byte sequences.
CharacterList ListCharacters(const std::string& row) {
  static constexpr struct {
    uint8_t first_lead, last_lead, lowest_second, highest_second;
    size_t bytes;
  } kForms[] = {{0xc2, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3},
                {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3},
                {0xee, 0xef, 0x80, 0xbf, 3}, {0xf0, 0xf0, 0x90, 0xbf, 4},
                {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4}};
  const auto within = [&](size_t at, uint8_t low, uint8_t high) {
    return at < row.size() && static_cast<uint8_t>(row[at]) >= low &&
           static_cast<uint8_t>(row[at]) <= high;
  };
  CharacterList characters;
  for (size_t at = 0; at < row.size(); at += characters.back().size()) {
    size_t bytes = 1;
    for (const auto& form : kForms) {
      bool fits = within(at, form.first_lead, form.last_lead) &&
                  within(at + 1, form.lowest_second, form.highest_second);
      for (size_t i = 2; i < form.bytes; ++i) fits = fits && within(at + i, 0x80, 0xbf);
      if (fits) bytes = form.bytes;
    }
    characters.push_back(row.substr(at, bytes));
  }
  return characters;
}

std::string PlainTrim(const CharacterList& characters) {
  auto begin = characters.begin();
  auto end = characters.end();
  while (begin < end && PythonSpaces().contains(*begin)) ++begin;
  while (begin < end && PythonSpaces().contains(end[-1])) --end;
  return absl::StrJoin(begin, end, "");
}

std::string PlainCollapse(const CharacterList& characters) {
  std::vector<std::string> words(1);
  for (const std::string& character : characters) {
    if (PythonSpaces().contains(character)) {
      words.emplace_back();
    } else {
      words.back() += character;
    }
  }
  std::erase(words, "");
  return absl::StrJoin(words, " ");
}

std::string PlainSlice(const CharacterList& characters, int64_t start, int64_t stop) {
  const int64_t length = std::ssize(characters);
  std::string kept;
  for (int64_t i = 0; i < length; ++i) {
    if (i >= (start < 0 ? start + length : start) && i < (stop < 0 ? stop + length : stop)) {
      kept += characters[i];
    }
  }
  return kept;
}

struct JudgedTextStep {
  std::string name;
  StepPtr step;
  TestRows expected;
};

std::vector<JudgedTextStep> JudgeTextSteps(const TestRows& rows, int32_t start, int32_t stop) {
  std::vector<JudgedTextStep> steps = {
      {"trim", MakeTrim(), {}},
      {"collapse", MakeCollapseWhitespace(), {}},
      {"reverse", MakeReverse(), {}},
      {absl::StrCat("slice ", start, ":", stop), MakeSlice(start, stop), {}}};
  for (const std::string& row : rows) {
    const CharacterList characters = ListCharacters(row);
    steps[0].expected.push_back(PlainTrim(characters));
    steps[1].expected.push_back(PlainCollapse(characters));
    steps[2].expected.push_back(absl::StrJoin(characters.rbegin(), characters.rend(), ""));
    steps[3].expected.push_back(PlainSlice(characters, start, stop));
  }
  return steps;
}

TEST(WhitespaceTest, IsPythonsAtEveryCodePoint) {
  for (uint32_t rune = 0; rune <= 0x11000; ++rune) {
    const std::string text = Utf8Of(rune);
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
    const auto size = static_cast<int32_t>(text.size());
    const int32_t expected = PythonSpaces().contains(text) ? size : 0;
    ASSERT_EQ(WhitespaceAt(bytes, size), expected) << rune;
    ASSERT_EQ(WhitespaceBefore(bytes + size, size), expected) << rune;
  }
}

TEST_P(TextStepsTest, NamedCases) {
  constexpr int32_t kLowest = std::numeric_limits<int32_t>::min();
  constexpr int32_t kHighest = std::numeric_limits<int32_t>::max();
  const std::vector<StepPtr> all = {MakeTrim(), MakeCollapseWhitespace(), MakeSlice(1, -1),
                                    MakeReverse()};
  const struct {
    const char* name;
    std::vector<StepPtr> steps;
    TestRows rows;
    TestRows expected;
  } cases[] = {
      {"NoRows", all, {}, {}},
      {"OnlyEmptyRows", all, TestRows(70), TestRows(70)},
      {"AllInTurn", all, {" \t(a \u00a0é)\u3000", " ", "x"}, {"é a", "", ""}},
      {"Trim", {MakeTrim()}, {"\x1c a b\u2003\r", "\u200bx\ufeff"}, {"a b", "\u200bx\ufeff"}},
      {"BareBytesAreNoSpaces", {MakeTrim()}, {"\x85-\xa0"}, {"\x85-\xa0"}},
      {"SpaceAfterCutSequence", {MakeTrim()}, {"\xe2\x80\xe2\x80\x80"}, {"\xe2\x80"}},
      {"SpaceSpansNoRows",
       {MakeTrim(), MakeCollapseWhitespace()},
       {"a\xe2\x80", "\x80-\xc2", "", "\xa0"},
       {"a\xe2\x80", "\x80-\xc2", "", "\xa0"}},
      {"Collapse",
       {MakeCollapseWhitespace()},
       {"a\tb", " a\u2028\u0085 b ", "a ", " b", "  "},
       {"a b", "a b", "a", "b", ""}},
      {"SliceWithoutEnds", {MakeSlice({}, {})}, {"aé"}, {"aé"}},
      {"SliceToZero", {MakeSlice({}, 0)}, {"aé"}, {""}},
      {"SliceOfTheEnd", {MakeSlice(-2, {})}, {"aé😀", "é"}, {"é😀", "é"}},
      {"SliceBackwards", {MakeSlice(2, 1)}, {"abc"}, {""}},
      {"WidestSlice", {MakeSlice(kLowest, kHighest)}, {"aé", ""}, {"aé", ""}},
      {"NarrowestSlice", {MakeSlice(kHighest, kLowest)}, {"aé"}, {""}},
      {"SurrogateIsThreeCharacters", {MakeSlice(1, 2)}, {"\xed\xa0\x80"}, {"\xa0"}},
      {"Reverse", {MakeReverse()}, {"aé€😀", "e\u0301"}, {"😀€éa", "\u0301e"}},
      {"ReverseOfInvalidBytes",
       {MakeReverse()},
       {"\xe0\x80\x81", "\xf4\x90\x80\x81", "\xf0\x9f\x98", "\x80é\xa9"},
       {"\x81\x80\xe0", "\x81\x80\x90\xf4", "\x98\x9f\xf0", "\xa9é\x80"}},
  };
  for (const auto& [name, steps, rows, expected] : cases) {
    SCOPED_TRACE(name);
    ExpectAlways(Transform(steps), rows, RowsAsColumns(expected));
  }
}

TEST_P(TextStepsTest, EveryShortRowOfTellingBytes) {
  constexpr std::string_view kBytes = "a \x80\x90\xa0\xc2\xe0\xe2\xed\xf0\xf4";
  TestRows rows = {""};
  for (size_t i = 0; rows[i].size() < (ShortTests() ? 3U : 4U); ++i) {
    for (const char byte : kBytes) rows.push_back(rows[i] + byte);
  }
  for (const auto& [name, step, expected] : JudgeTextSteps(rows, 1, -1)) {
    EXPECT_TRUE(Gives(RunOnce(Transform({step}), rows), RowsAsColumns(expected))) << name;
  }
}

TEST_P(TextStepsTest, EachByteAndEachCodePointNearASpace) {
  TestRows rows;
  const auto add = [&](const std::string& c) { rows.push_back(c + "a" + c + c + "b" + c); };
  for (const char byte : EveryByte()) add({byte});
  for (const uint32_t first : {0x80, 0x1660, 0x1ff0, 0x2ff0}) {
    for (uint32_t rune = first; rune < first + 0x90; ++rune) add(Utf8Of(rune));
  }
  for (const auto& [name, step, expected] : JudgeTextSteps(rows, -4, 5)) {
    EXPECT_TRUE(Gives(RunOnce(Transform({step}), rows), RowsAsColumns(expected))) << name;
  }
}

TEST_P(TextStepsTest, AgreeWithPlainLoopsOnMixedRows) {
  const std::vector<std::string> parts = {
      "a",      "b",      " ",        "\t",           "word",    "only plain letters",
      "\u00a0", "\u3000", "\u2009",   "\u1680",       "é",       "€",
      "\u2014", "😀",     "\x80",     "\xa0",         "\xc2",    "\xe2",
      "\xff",   "\xf0",   "\xe2\x80", "\xed\xb0\x80", "\xc0\xa0"};
  Random random(61);
  for (int round = 0; round < (ShortTests() ? 2 : 16) && !HasFailure(); ++round) {
    // Cutting one text at random also cuts characters.
    TestRows rows = random.Rows(round % 4 == 1 ? 20'000 : 700);
    const int64_t last_part = round % 3 == 2 ? 5 : std::ssize(parts) - 1;
    std::string text;
    for (std::string& row : rows) {
      while (text.size() < row.size()) {
        const std::string& part = parts[random.Between(0, last_part)];
        for (int64_t n = random.Between(0, 29) == 0 ? random.Between(1, 90) : 1; n > 0; --n) {
          text += part;
        }
      }
      row = text.substr(0, row.size());
      text.erase(0, row.size());
    }
    const int64_t reach = round % 2 == 0 ? 6 : 80;
    const auto start = static_cast<int32_t>(random.Between(-reach, reach / 2));
    const auto stop = static_cast<int32_t>(random.Between(-reach / 2, reach));
    for (const auto& [name, step, expected] : JudgeTextSteps(rows, start, stop)) {
      SCOPED_TRACE(absl::StrCat(name, ", round ", round));
      ExpectAlways(Transform({step}), rows, RowsAsColumns(expected));
    }
  }
}

TEST_P(TextStepsTest, LongRunsOfWhitespace) {
  std::string run;
  for (int i = 0; i < (ShortTests() ? 500 : 40'000); ++i) run += " \u3000\u00a0\t";
  const TestRows rows = {run, run + "a" + run + "é" + run, "", run, "b" + run};
  const auto gives = [&](const StepPtr& step, const TestRows& expected) {
    return Gives(RunOnce(Transform({step}), rows), RowsAsColumns(expected));
  };
  EXPECT_TRUE(gives(MakeTrim(), {"", "a" + run + "é", "", "", "b"}));
  EXPECT_TRUE(gives(MakeCollapseWhitespace(), {"", "a é", "", "", "b"}));
  const auto length = static_cast<int32_t>(run.size() / 7 * 4);
  EXPECT_TRUE(gives(MakeSlice(length, -length), {"", "a" + run + "é", "", "", ""}));
}

TEST(TextStepKeysTest, TellEveryStepApart) {
  std::set<std::string> keys;
  for (const StepPtr& step : {MakeTrim(), MakeCollapseWhitespace(), MakeReverse(), MakeSlice(1, 11),
                              MakeSlice(11, 1), MakeSlice(1, {}), MakeSlice(1, 0)}) {
    EXPECT_TRUE(keys.insert(Transform({step})->key()).second);
  }
}

}  // namespace
}  // namespace warpstring
