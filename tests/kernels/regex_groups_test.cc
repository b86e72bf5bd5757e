// What is special to capture groups. regex_test.cc checks them in its random and real cases too.

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tests/kernels/random_regex.h"
#include "tests/kernels/re2_reference.h"
#include "tests/kernels/regex_rig.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

// The start and the end of each group, match after match.
std::vector<int32_t> GroupBounds(const Columns& columns) {
  const auto starts = Values<int32_t>(columns[kSearchGroupStarts]);
  const auto ends = Values<int32_t>(columns[kSearchGroupEnds]);
  std::vector<int32_t> bounds;
  for (size_t i = 0; i < starts.size(); ++i) bounds.insert(bounds.end(), {starts[i], ends[i]});
  return bounds;
}

std::string TimesOver(const std::string& part, int times) {
  std::string whole;
  for (; times > 0; --times) whole += part;
  return whole;
}

class RegexGroupsTest : public BackendTest {
 protected:
  // Returns whether it fell back.
  bool ExpectRe2Groups(const TestRows& regexes, const TestRows& rows) const {
    const RunResult result = RunOnce(SearchForGroups(CompileSet(regexes).value()), rows);
    EXPECT_TRUE(
        Gives(result, Re2Reference(regexes, {}, rows).ExpectedWithGroups(Report::kMatches)));
    return result.fell_back;
  }
};
WS_ON_EVERY_BACKEND(RegexGroupsTest);

TEST_P(RegexGroupsTest, NamedCases) {
  const struct {
    const char* name;
    TestRows regexes;
    TestRows rows;
    std::vector<int32_t> bounds;
  } cases[] = {
      {"NoRows", {"(a)"}, {}, {}},
      {"NoMatch", {"(a)"}, {"b", ""}, {}},
      {"NoGroups", {"a"}, {"aa"}, {}},
      {"Empty", {"(x*)"}, {"ab"}, {0, 0, 1, 1, 2, 2}},
      {"TakesNoPart", {"(a)|(b)"}, {"ab"}, {0, 1, -1, -1, -1, -1, 1, 2}},
      {"CountedAway", {"(a){0}(b)"}, {"ab"}, {-1, -1, 1, 2}},
      {"LastTurnWins", {"(a|b)+"}, {"aab"}, {2, 3}},
      {"InnerGroupKeepsAnEarlierTurn", {"((a)|b)+"}, {"ab"}, {1, 2, 0, 1}},
      {"Nested", {"(((a))(?:(b)))"}, {"ab"}, {0, 2, 0, 1, 0, 1, 1, 2}},
      {"GreedyGivesBack", {"(a+)(a)"}, {"aaa"}, {0, 2, 2, 3}},
      {"Lazy", {"(a+?)(a*)"}, {"aaa"}, {0, 1, 1, 3}},
      {"FirstChoiceThatCanEnd", {"(a|ab)(c|bcd)"}, {"abcd"}, {0, 1, 1, 4}},
      {"InsideACharacter", {"(\\B)"}, {"aéa"}, {2, 2}},
      {"EachRegexHasItsOwn", {"(a)(b)", "c", "(d)"}, {"dcab"}, {0, 1, 2, 3, 3, 4}},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(test.name);
    const Re2Reference re2(test.regexes, {}, test.rows);
    EXPECT_EQ(GroupBounds(re2.ExpectedWithGroups(Report::kMatches)), test.bounds);
    for (const int64_t dfa_effort : {0, 1'000'000}) {
      const auto set = CompileSet(test.regexes, {}, {.dfa_effort = dfa_effort}).value();
      for (const Report report : kReportsWithGroups) {
        if (ShortTests() && dfa_effort == 0) continue;
        ExpectAlways(SearchForGroups(set, report), test.rows, re2.ExpectedWithGroups(report));
      }
    }
  }
}

// WARPSTRING_REGEX_PAIRS asks for more pairs of a regex and a row.
TEST_P(RegexGroupsTest, RandomGroupsAgreeWithRe2) {
  int64_t wanted = ShortTests() ? 1000 : 30'000;
  if (const char* pairs = std::getenv("WARPSTRING_REGEX_PAIRS")) {
    ASSERT_TRUE(absl::SimpleAtoi(pairs, &wanted));
  }
  Random random(11);
  TestRows rows(40);
  for (int64_t pairs = 0; pairs < wanted && !HasFailure();) {
    const TestRows regexes = {RandomRegexOfGroups(random)};
    for (std::string& row : rows) row = random.Text(random.Between(0, 8), "aaabbc ");
    SCOPED_TRACE(absl::StrCat(regexes[0], " ", testing::PrintToString(rows)));
    const auto set = CompileSet(regexes, {}, {.dfa_effort = random.Between(0, 1) * 100'000});
    ASSERT_TRUE(set.ok()) << set.status();
    const RunResult result = RunOnce(SearchForGroups(*set), rows);
    EXPECT_TRUE(
        Gives(result, Re2Reference(regexes, {}, rows).ExpectedWithGroups(Report::kMatches)));
    if (!CpuPatterns(**set).empty()) continue;
    EXPECT_FALSE(result.fell_back);
    pairs += std::ssize(rows);
  }
}

TEST_P(RegexGroupsTest, RegexThatOnlyRe2RunsHasThemToo) {
  EXPECT_EQ(ExpectRe2Groups({"(é)", R"((\C)(x)?)"}, {"aé", "", "üx"}), on_device());
}

TEST_P(RegexGroupsTest, MatchOverManyStretchesStaysOnTheDevice) {
  const std::string words = TimesOver("one two ", 5000);
  EXPECT_FALSE(
      ExpectRe2Groups({R"(((one )|(\w+)| )+(!)?)"}, {"", words, "one", words + "!" + words}));
}

TEST_P(RegexGroupsTest, NineFieldsOfTheRealLogStayOnTheDevice) {
  const auto log = ReadTestData("corpus/logs/apache-access.log");
  if (!log) GTEST_SKIP() << kNoTestData;
  TestRows lines = LinesOf(*log);
  if (ShortTests()) lines.resize(100);
  // The emulation's stretches are so short that the longest line has too many to settle.
  if (GetParam() == "emulated")
    std::erase_if(lines, [](const auto& line) { return line.size() > 900; });
  EXPECT_FALSE(ExpectRe2Groups(
      {R"re(^(\S+) (\S+) (\S+) \[([^\]]+)\] "(.*?)" (\d{3}) (\S+) "(.*?)" "(.*)"$)re"}, lines));
}

TEST_P(RegexGroupsTest, ThousandsOfTagsOnOneEdgeGoToTheCpu) {
  EXPECT_FALSE(ExpectRe2Groups({"(?:a(){1000})+"}, {"aaa", "b"}));
  EXPECT_EQ(ExpectRe2Groups({"(?:a(){1000}(){1000}(){1000})+"}, {"aaa", "b"}), on_device());
}

TEST_P(RegexGroupsTest, CountInThePositionUnit) {
  const auto set = CompileSet({"(x)?(😀+)(é)"}).value();
  const TestRows rows = {"", "é\xff😀😀é", "😀é"};
  const auto bounds = [&](PositionUnit unit) {
    return GroupBounds(RunOnce(SearchForGroups(set, Report::kMatches, unit), rows).columns);
  };
  EXPECT_THAT(bounds(PositionUnit::kCharacters),
              testing::ElementsAre(-1, -1, 2, 4, 4, 5, -1, -1, 0, 1, 1, 2));
  EXPECT_THAT(bounds(PositionUnit::kUtf16),
              testing::ElementsAre(-1, -1, 2, 6, 6, 7, -1, -1, 0, 2, 2, 3));
}

TEST_P(RegexGroupsTest, ReplyLimitCountsThemAndFailsOnlyItsOwnRequest) {
  const TestRows regexes = {"(a)(b)?"};
  constexpr int64_t kMatchBytes = 16 + 4 + 2 * 8;
  const std::vector<TestRows> requests = {
      {"aab"}, {"aaa"}, {std::string(100'000, 'a')}, {"ab", "a"}};
  const std::vector<RunResult> results = RunTogether(
      SearchForGroups(CompileSet(regexes).value(), Report::kMatches, PositionUnit::kCharacters),
      requests, 3 * kMatchBytes - 1);
  for (const int i : {0, 3}) {
    EXPECT_TRUE(Gives(results[i],
                      Re2Reference(regexes, {}, requests[i]).ExpectedWithGroups(Report::kMatches)));
  }
  for (const int i : {1, 2}) {
    EXPECT_THAT(results[i].status,
                FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  }
}

TEST_P(RegexGroupsTest, HaveTheirNames) {
  const auto set =
      CompileSet({"a", R"((?P<user>\w+)(@)(?:(?P<host>.+)))"}, {.whole_word = true}).value();
  EXPECT_THAT(GroupNames(*set, 0), testing::IsEmpty());
  EXPECT_THAT(GroupNames(*set, 1), testing::ElementsAre("user", "", "host"));
}

}  // namespace
}  // namespace warpstring
