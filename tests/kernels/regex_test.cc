#include <cstdlib>
#include <deque>
#include <future>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>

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

using testing::PrintToString;

class RegexTest : public BackendTest {
 protected:
  // Returns whether any report fell back.
  bool ExpectRe2(const std::shared_ptr<const RegexSet>& set, const Re2Reference& re2,
                 const TestRows& rows) const {
    bool fell_back = false;
    for (const Report report : kReports) {
      const RunResult result = RunOnce(SearchFor(set, report), rows);
      EXPECT_TRUE(Gives(result, re2.Expected(report))) << "report " << static_cast<int>(report);
      fell_back |= result.fell_back;
    }
    for (const Report report : kReportsWithGroups) {
      const RunResult result = RunOnce(SearchForGroups(set, report), rows);
      EXPECT_TRUE(Gives(result, re2.ExpectedWithGroups(report)))
          << "groups of report " << static_cast<int>(report);
      fell_back |= result.fell_back;
    }
    return fell_back;
  }

  // Calls check(vector, regexes, options) for each line of a file of vectors.
  template <typename Check>
  static void ForEachVector(const std::string& name, size_t count, Check check) {
    const auto file = ReadTestData("vectors/" + name);
    if (!file) GTEST_SKIP() << kNoTestData;
    const TestRows lines = LinesOf(*file);
    ASSERT_EQ(lines.size(), count);
    for (size_t i = 0; i < count; i += ShortTests() ? 7 : 1) {
      SCOPED_TRACE(lines[i]);
      const auto vector = nlohmann::json::parse(lines[i]);
      check(vector, vector["regexes"].get<TestRows>(),
            RegexOptions{.ignore_case = vector["ignore_case"], .binary = vector["binary"]});
    }
  }
};
WS_ON_EVERY_BACKEND(RegexTest);

TEST_P(RegexTest, NamedCases) {
  const struct {
    const char* name;
    TestRows regexes;
    TestRows rows;
    std::vector<Match> matches;  // Row, end, start, pattern.
    RegexOptions options = {};
  } cases[] = {
      {"NoRows", {"a*"}, {}, {}},
      {"NoRegexes", {}, {"abc", ""}, {}},
      {"EmptyRows", {"^$"}, {"", "a", ""}, {{0, 0, 0, 0}, {2, 0, 0, 0}}},
      {"NoEmptyMatchAfterAMatch", {"x*"}, {"axb"}, {{0, 0, 0, 0}, {0, 2, 1, 0}, {0, 3, 3, 0}}},
      {"EmptyMatchesSkipCharacters", {""}, {"é"}, {{0, 0, 0, 0}, {0, 2, 2, 0}}},
      {"EmptyMatchInsideACharacter", {"\\B"}, {"aéa"}, {{0, 2, 2, 0}}},
      {"FirstChoiceWins", {"ab|abc"}, {"abc"}, {{0, 2, 0, 0}}},
      {"FirstRegexWins", {"ab", "abc"}, {"abc"}, {{0, 2, 0, 0}}},
      {"EarlierStartWins", {"bc", "a.c"}, {"abc"}, {{0, 3, 0, 1}}},
      {"Lazy", {"<.+?>"}, {"<a><b>"}, {{0, 3, 0, 0}, {0, 6, 3, 0}}},
      {"NotAcrossRows", {"(?s)a.b", "a$"}, {"a", "xb", "ab"}, {{0, 1, 0, 1}}},
      {"DotStopsAtAStrayByte", {".+"}, {"a\xe9z"}, {{0, 1, 0, 0}, {0, 3, 2, 0}}},
      {"BinaryDotDoesNot", {".+"}, {"a\xe9z"}, {{0, 3, 0, 0}}, {.binary = true}},
      {"FoldingKeepsPositions", {"cat"}, {"İx CAT"}, {{0, 7, 4, 0}}, {.ignore_case = true}},
      {"KelvinSign", {"kelvin"}, {"\u212aELVIN"}, {{0, 8, 0, 0}}, {.ignore_case = true}},
      {"WholeWordTriesOtherChoices", {"ab|abc"}, {"abc xab"}, {{0, 3, 0, 0}}, {.whole_word = true}},
      {"WholeWordInAnOpenQuote", {"\\Qa.b"}, {"a.b a.bc"}, {{0, 3, 0, 0}}, {.whole_word = true}},
      {"EveryClauseIsNeeded",
       {"foo.*bar"},
       {"foo", "bar foo", "FOO BAR", "foo bar"},
       {{3, 7, 0, 0}}},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(test.name);
    const Re2Reference re2(test.regexes, test.options, test.rows);
    EXPECT_EQ(re2.Expected(Report::kMatches), MatchesAsColumns(test.matches));
    for (const RegexTuning& tuning : kEveryTuning) {
      const auto set = CompileSet(test.regexes, test.options, tuning).value();
      for (const Report report : kReports) {
        if (ShortTests() && report != Report::kMatches) continue;
        ExpectAlways(SearchFor(set, report), test.rows, re2.Expected(report));
      }
    }
  }
}

TEST_P(RegexTest, PublishedMatches) {
  ForEachVector("regex.jsonl", 402, [&](const auto& vector, const auto& regexes, auto options) {
    std::vector<Match> matches;
    for (const auto& match : vector["matches"])
      matches.push_back({0, match[2], match[1], match[0]});
    for (const RegexTuning& tuning : kEveryTuning) {
      RunResult result = RunOnce(SearchFor(CompileSet(regexes, options, tuning).value()),
                                 TestRows{FromHex(vector["row_hex"].template get<std::string>())});
      if (!vector["first_only"].is_null()) {
        const size_t most = vector["first_only"];
        for (Column& column : result.columns) column.resize(std::min(column.size(), 4 * most));
      }
      EXPECT_TRUE(Gives(result, MatchesAsColumns(matches)));
    }
  });
}

TEST_P(RegexTest, PublishedSets) {
  ForEachVector("regex_set.jsonl", 55, [&](const auto& vector, const auto& regexes, auto options) {
    for (const RegexTuning& tuning : kEveryTuning) {
      const RunResult result =
          RunOnce(SearchFor(CompileSet(regexes, options, tuning).value(), Report::kRowPatterns),
                  TestRows{FromHex(vector["row_hex"].template get<std::string>())});
      ASSERT_TRUE(result.status.ok()) << result.status;
      EXPECT_EQ(result.columns[kSearchPatternIds], ColumnOf<uint32_t>(vector["pattern_ids"]));
    }
  });
}

TEST_P(RegexTest, PublishedCountsInWholeFiles) {
  ForEachVector("whole_file_counts.jsonl", 45,
                [&](const auto& vector, const auto& regexes, auto options) {
                  const RunResult result =
                      RunOnce(SearchFor(CompileSet(regexes, options).value()),
                              TestRows{*ReadTestData(vector["file"].template get<std::string>())});
                  ASSERT_TRUE(result.status.ok()) << result.status;
                  const auto sum = [&](SearchColumn column) {
                    const auto values = Values<uint32_t>(result.columns[column]);
                    return std::accumulate(values.begin(), values.end(), int64_t{0});
                  };
                  EXPECT_EQ(vector["measure"] == "matches" ? SearchTotal(result.columns)
                                                           : sum(kSearchEnds) - sum(kSearchStarts),
                            vector["expected"]);
                });
}

struct RandomCase {
  TestRows regexes;
  TestRows rows;
  RegexOptions options;
  int64_t tuning = 0;
  absl::StatusOr<std::shared_ptr<const RegexSet>> set;
  std::optional<Re2Reference> re2;
};

RandomCase DrawRandomCase(int seed) {
  Random random(seed);
  RandomCase drawn;
  drawn.regexes.resize(random.Between(0, 2) == 0 ? random.Between(2, 5) : 1);
  for (std::string& regex : drawn.regexes) regex = RandomRegex(random);
  drawn.rows.resize(48);
  for (std::string& row : drawn.rows) {
    row = RandomRegexRow(random, random.Between(0, random.Between(0, 9) == 0 ? 90 : 12));
  }
  drawn.options = {.ignore_case = random.Between(0, 4) == 0,
                   .whole_word = random.Between(0, 9) == 0,
                   .binary = random.Between(0, 3) == 0};
  drawn.tuning = random.Between(0, std::ssize(kEveryTuning) - 1);
  drawn.set = CompileSet(drawn.regexes, drawn.options, kEveryTuning[drawn.tuning]);
  drawn.re2.emplace(drawn.regexes, drawn.options, drawn.rows,
                    /*ends_alone=*/drawn.set.ok() && !CpuPatterns(**drawn.set).empty());
  return drawn;
}

// WARPSTRING_REGEX_PAIRS asks for more pairs of a regex and a row.
TEST_P(RegexTest, RandomSetsAgreeWithRe2) {
  int64_t wanted = ShortTests() ? 2000 : 50'000;
  if (const char* pairs = std::getenv("WARPSTRING_REGEX_PAIRS")) {
    ASSERT_TRUE(absl::SimpleAtoi(pairs, &wanted));
  }
  // Compiling and asking RE2 take most of the time, so other threads keep ahead with that.
  std::deque<std::future<RandomCase>> ahead;
  int seed = 0;
  int64_t pairs_on_own_tables = 0;
  while (pairs_on_own_tables < wanted && !HasFailure()) {
    while (ahead.size() < 16)
      ahead.push_back(std::async(std::launch::async, DrawRandomCase, ++seed));
    const auto [regexes, rows, options, tuning, set, re2] = ahead.front().get();
    ahead.pop_front();
    SCOPED_TRACE(absl::StrCat(PrintToString(regexes), " ignore_case ", options.ignore_case,
                              " whole_word ", options.whole_word, " binary ", options.binary,
                              " tuning ", tuning, " ", PrintToString(rows)));
    if (options.whole_word && ContextOf(set.status()).reason == "UNSUPPORTED_PATTERN") continue;
    ASSERT_EQ(set.ok(), re2.value().ok()) << set.status();
    if (!set.ok()) continue;
    const bool fell_back = ExpectRe2(*set, re2.value(), rows);
    if (!CpuPatterns(**set).empty()) continue;
    EXPECT_FALSE(fell_back);
    pairs_on_own_tables += std::ssize(regexes) * std::ssize(rows);
  }
}

// In a group, RE2 would let the first regex take four letters.
TEST_P(RegexTest, LoopThatPrefersNothingEndsAsRe2EndsItAlone) {
  const TestRows regexes = {"abb|(?:|a{2}a[ab]?x*?)+", R"(\w)"};
  const TestRows rows = {"aaaaa "};
  ExpectRe2(CompileSet(regexes).value(), Re2Reference(regexes, {}, rows, /*ends_alone=*/true),
            rows);
}

TEST_P(RegexTest, RandomLongRowsAgreeWithRe2) {
  Random random(6);
  for (int turn = 0; turn < (ShortTests() ? 4 : 40) && !HasFailure(); ++turn) {
    const TestRows regexes = {RandomRegex(random), RandomRegex(random)};
    // The first two cross the CPU's stretches too.
    const TestRows rows = {RandomRegexRow(random, turn % 4 == 0 ? 17'000 : 3000), "",
                           RandomRegexRow(random, 1280 + turn)};
    SCOPED_TRACE(PrintToString(regexes));
    const auto set = CompileSet(regexes, {}, kEveryTuning[(turn + turn / 4) % 4]);
    if (set.ok()) ExpectRe2(*set, Re2Reference(regexes, {}, rows), rows);
  }
}

// The CPU scans a row in strands. Each row has one match or near miss, which crosses every seam.
TEST_P(RegexTest, OneMatchIsFoundAtEveryPlaceInARow) {
  const TestRows regexes = {R"(\bab{3,}c\b)", "a.*c", "^ *ab", "bc *$", R"(b\B)", "a[^c]{20,}c"};
  TestRows rows;
  for (const size_t size : {63, 64, 67, 130}) {
    for (const size_t span : {2, 3, 25, 60}) {
      for (size_t at = 0; at + span + 2 <= size; at += ShortTests() ? 5 : 1) {
        for (const char first : {'a', 'x'}) {
          rows.emplace_back(size, ' ').replace(at, span + 2, first + std::string(span, 'b') + 'c');
        }
      }
    }
  }
  for (const bool binary : {false, true}) {
    const RegexOptions options = {.binary = binary};
    if (binary) rows.back().front() = '\xff';
    const Re2Reference re2(regexes, options, rows);
    for (const RegexTuning tuning : {RegexTuning{}, RegexTuning{.regexes_per_dfa = 1}}) {
      EXPECT_FALSE(ExpectRe2(CompileSet(regexes, options, tuning).value(), re2, rows));
    }
  }
}

TEST_P(RegexTest, RandomSetsAgreeWithRe2OnLinesOfAscii) {
  Random random(8);
  for (int turn = 0; turn < (ShortTests() ? 20 : 200) && !HasFailure(); ++turn) {
    const TestRows regexes = {RandomRegex(random), RandomRegex(random), RandomRegex(random)};
    // Few rows would lack a match if all of them were dense.
    TestRows rows(8);
    for (std::string& row : rows) {
      row = std::string(random.Between(60, 140), random.Text(1, "a ~")[0]);
      row.insert(random.Between(0, std::ssize(row)), random.Text(8, "aabbc \n1_K"));
    }
    const RegexOptions options = {.binary = turn % 4 == 0};
    SCOPED_TRACE(absl::StrCat(PrintToString(regexes), " ", PrintToString(rows)));
    const auto set = CompileSet(regexes, options);
    if (set.ok()) ExpectRe2(*set, Re2Reference(regexes, options, rows), rows);
  }
}

// Their states take from one word to more than a warp holds, and half are anchored, so that a scan
// may leave out the rest of a row.
TEST_P(RegexTest, RandomWideRegexesAgreeWithRe2) {
  Random random(7);
  int compiled = 0;
  for (int turn = 0; turn < (ShortTests() ? 20 : 80) && !HasFailure(); ++turn) {
    const int64_t widest = turn % 20 == 19 ? 1000 : turn % 4 == 3 ? 200 : turn % 2 == 0 ? 6 : 50;
    std::string regex = random.Between(0, 1) == 0 ? "^" : "";
    for (int64_t gaps = random.Between(1, 5); gaps > 0; --gaps) {
      absl::StrAppend(&regex, random.Between(0, 1) == 0 ? "(?s:.)" : "[^b]", "{",
                      random.Between(0, 2), ",", random.Between(widest / 2, widest), "}",
                      random.Between(0, 1) == 0 ? "?" : "",
                      "(?:", random.Between(0, 1) == 0 ? RandomRegex(random) : "a|é\\b", ")");
    }
    TestRows rows(12);
    for (std::string& row : rows) row = RandomRegexRow(random, random.Between(0, 2 * widest + 20));
    SCOPED_TRACE(absl::StrCat(regex, " ", PrintToString(rows)));
    const auto set = CompileSet({regex}, {}, {.dfa_effort = 0, .min_warp_words = 1});
    if (!set.ok()) continue;
    ++compiled;
    ExpectRe2(*set, Re2Reference({regex}, {}, rows), rows);
  }
  EXPECT_GT(compiled, 10);
}

TEST_P(RegexTest, AnchoredMatchIsFoundAtItsFullReach) {
  for (const std::string letter : {"a", "é", "𐐷"}) {
    for (const char* regex : {R"(^.{0,70}?z\d+)", R"(^.{0,70}z\d\b)", R"(^.{0,70}z\d$)"}) {
      TestRows rows;
      for (int gap = 66; gap < 74; ++gap) {
        std::string row;
        for (int i = 0; i < gap; ++i) row += letter;
        for (const char* end : {"z1", "z12", "z1 and then much more text than a warp has lanes"}) {
          rows.push_back(row + end);
        }
      }
      const auto set = CompileSet({regex}, {}, {.dfa_effort = 0}).value();
      EXPECT_FALSE(ExpectRe2(set, Re2Reference({regex}, {}, rows), rows)) << regex;
    }
  }
}

// A scan may leave out what lies well after the last required literal.
TEST_P(RegexTest, MatchIsFoundAtItsFullSpanAfterItsLiteral) {
  const TestRows regexes = {"key.{5,9}=.{0,90}", R"(key.{9}\b.{0,90})", ".{0,90}key.{0,9}$",
                            "^.{4,9}key.{0,90}"};
  const auto set = CompileSet(regexes, {}, {.dfa_effort = 0}).value();
  Random random(8);
  for (const int count : {1, ShortTests() ? 100 : 2000}) {
    TestRows rows(count);
    for (std::string& row : rows) {
      row = "key";
      for (int64_t left = random.Between(8, 16); left > 0; --left) {
        const char* parts[] = {"a", "a", "é", "=", "key"};
        row += parts[random.Between(0, random.Between(3, 4))];
      }
    }
    EXPECT_FALSE(ExpectRe2(set, Re2Reference(regexes, {}, rows), rows));
  }
}

TEST_P(RegexTest, RealSetsAgreeWithRe2AndStayOnTheDevice) {
  const struct {
    const char* regexes;
    const char* text;
    size_t every_nth_row;
  } cases[] = {{"personal-data.txt", "logs/apache-access.log", 4},
               {"uap-browser.txt", "user-agents.txt", 1},
               {"uap-os.txt", "user-agents.txt", 3},
               {"grok.txt", "logs/apache-access.log", 400},
               {"grok.txt", "logs/kafka-controller.log", 200},
               {"date.txt", "logs/kafka-controller.log", 40},
               {"url.txt", "logs/apache-access.log", 200}};
  for (const auto& test : cases) {
    SCOPED_TRACE(test.regexes);
    const auto patterns = ReadTestData(absl::StrCat("patterns/", test.regexes));
    if (!patterns) GTEST_SKIP() << kNoTestData;
    const TestRows lines = LinesOf(*ReadTestData(absl::StrCat("corpus/", test.text)));
    TestRows rows;
    for (size_t i = 0; i < lines.size(); i += test.every_nth_row * (ShortTests() ? 10 : 1)) {
      rows.push_back(lines[i]);
    }
    // RE2 itself refuses a few of grok.txt, whose nested counts multiply to over 1,000.
    TestRows regexes = LinesOf(*patterns);
    const size_t refused = std::erase_if(
        regexes, [](const std::string& regex) { return !Re2Reference({regex}, {}, {}).ok(); });
    EXPECT_LE(refused, std::string_view(test.regexes) == "grok.txt" ? 11 : 0);
    const auto set = CompileSet(regexes).value();
    for (const CpuPattern& pattern : CpuPatterns(*set))
      ADD_FAILURE() << pattern.id << pattern.reason;
    EXPECT_FALSE(ExpectRe2(set, Re2Reference(regexes, {}, rows), rows));
  }
}

TEST_P(RegexTest, TenThousandRegexes) {
  TestRows regexes;
  for (int id = 0; id < kMaxRegexes; ++id) regexes.push_back(absl::StrCat("<", id, ">[a-z]+"));
  const RunResult result =
      RunOnce(SearchFor(CompileSet(regexes).value()), TestRows{"<9999>a <31>", "", "<32>bc<0>d"});
  EXPECT_TRUE(Gives(result, MatchesAsColumns({{0, 7, 0, 9999}, {2, 6, 0, 32}, {2, 10, 6, 0}})));
}

// Starting anew after each match would read this row 10^11 times over.
TEST_P(RegexTest, AllMatchesTakeLinearWork) {
  const int64_t bytes = ShortTests() ? 10'000 : 500'000;
  for (const int64_t dfa_effort : {0, 1'000'000}) {
    const RegexTuning tuning = {.dfa_effort = dfa_effort, .max_row_steps = 32 * bytes};
    const RunResult result =
        RunOnce(SearchFor(CompileSet({".*[^A-Z]|[A-Z]"}, {}, tuning).value(), Report::kRowCounts),
                TestRows{std::string(bytes, 'A')});
    ASSERT_TRUE(result.status.ok()) << result.status;
    EXPECT_EQ(SearchTotal(result.columns), bytes);
    EXPECT_FALSE(result.fell_back);
  }
}

TEST_P(RegexTest, LongRowStaysOnTheDeviceIfItsStretchesAgree) {
  const std::string middle(40'000, 'x');
  const auto run = [&](const std::string& regex, const std::string& row, uint32_t count) {
    const std::vector<RunResult> results =
        RunTogether(SearchFor(CompileSet({regex}).value()), {{"a b"}, {row}, {"a b"}});
    EXPECT_TRUE(Gives(results[1], Re2Reference({regex}, {}, {row}).Expected(Report::kMatches)));
    EXPECT_EQ(SearchTotal(results[1].columns), count) << regex;
    EXPECT_TRUE(Gives(results[2], Re2Reference({regex}, {}, {"a b"}).Expected(Report::kMatches)));
    EXPECT_FALSE(results[0].fell_back || results[2].fell_back) << regex;
    return results[1].fell_back;
  };
  EXPECT_FALSE(run("(?s).+", middle, 1));
  EXPECT_FALSE(run("\\w+", "a " + middle + " b", 3));
  // The scan must carry the `b` all the way back, and the walk must count from the row's start.
  EXPECT_EQ(run("a.*b", "a" + middle + "b", 1), on_device());
  EXPECT_EQ(run("x{7}", middle, 40'000 / 7), on_device());
}

TEST_P(RegexTest, OnlyRowsThatPassTheFilterGoToRe2) {
  const TestRows regexes = {"[0-9]+", "needle\\C"};
  const auto set = CompileSet(regexes).value();
  ASSERT_EQ(CpuPatterns(*set).size(), 1);
  EXPECT_EQ(CpuPatterns(*set).front().id, 1);
  const std::vector<TestRows> requests = {{"1 hay", "22"}, {"3", "needleé 4", "needle"}};
  for (const Report report : kReports) {
    const std::vector<RunResult> results = RunTogether(SearchFor(set, report), requests);
    for (size_t i = 0; i < requests.size(); ++i) {
      EXPECT_TRUE(Gives(results[i], Re2Reference(regexes, {}, requests[i]).Expected(report)));
      EXPECT_EQ(results[i].fell_back, on_device() && i == 1);
    }
  }
}

TEST_P(RegexTest, ClassesThatRe2MergesGiveItsAnswers) {
  const TestRows rows = {"\u212a \u017f A a\u212a", "\xe0\x80\x80 a\xe0\x80\x80 é"};
  for (const char* regex : {"[Kk]|x", "x|[Ss]", "a[Kk]|ax", "a(?:[Kk]|bc)|a(?:y|x)", "[Kk]|xy",
                            "(?:K|k)|x", "K|k|x", "[Kk]|[Kk]", "a|[Aa]", "[^é]|é", "a[^é]|aé",
                            "x|(?:[^é]|(?:y|é))", "(?i)\\W|k|s", "(?i)(?:k|s)\\W"}) {
    SCOPED_TRACE(regex);
    ExpectRe2(CompileSet({regex}).value(), Re2Reference({regex}, {}, rows), rows);
  }
}

TEST_P(RegexTest, CostlyRowIsRefusedAlikeAndAlone) {
  const auto set = CompileSet({"a+"}, {}, {.max_row_steps = 1000}).value();
  for (const Report report : kReports) {
    const std::vector<RunResult> results = RunTogether(
        SearchFor(set, report),
        {{"a", std::string(2000, 'b'), std::string(2000, 'b')}, {"a"}, {std::string(400, 'a')}});
    EXPECT_THAT(results[0].status,
                FailsWith(absl::StatusCode::kResourceExhausted, "SEARCH_TOO_COSTLY"));
    EXPECT_EQ(ContextOf(results[0].status).row, 1);
    EXPECT_EQ(SearchTotal(results[1].columns), 1);
    EXPECT_EQ(SearchTotal(results[2].columns), 1);
  }
}

TEST_P(RegexTest, QuadraticSearchByRe2IsRefused) {
  const auto set = CompileSet({"\\C*[^A-Z]|[A-Z]"}, {}, {.max_row_steps = 2'000'000}).value();
  const RunResult result =
      RunOnce(SearchFor(set), TestRows{std::string(100, 'A'), std::string(10'000, 'A')});
  EXPECT_THAT(result.status, FailsWith(absl::StatusCode::kResourceExhausted, "SEARCH_TOO_COSTLY"));
  EXPECT_THAT(std::string(result.status.message()), testing::HasSubstr("cpu_patterns"));
  EXPECT_EQ(ContextOf(result.status).row, 1);
}

TEST_P(RegexTest, ReplyLimitFailsOnlyItsOwnRequest) {
  const std::vector<RunResult> results =
      RunTogether(SearchFor(CompileSet({""}).value()),
                  {{"abc"}, {std::string(100'000, 'a')}, {"abcd"}}, 4 * 16);
  EXPECT_EQ(SearchTotal(results[0].columns), 4);
  for (const int i : {1, 2}) {
    EXPECT_THAT(results[i].status,
                FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  }
}

TEST_P(RegexTest, PositionUnits) {
  const auto set = CompileSet({"b+", "é"}).value();
  const TestRows rows = {"",
                         "😀é\xff"
                         "bb"};
  const auto in = [&](PositionUnit unit, Report report) {
    return MakePipeline({}, MakeRegexSearch(set, report, unit));
  };
  ExpectAlways(in(PositionUnit::kCharacters, Report::kMatches), rows,
               MatchesAsColumns({{1, 2, 1, 1}, {1, 5, 3, 0}}));
  ExpectAlways(in(PositionUnit::kUtf16, Report::kFirstPattern), rows,
               MatchesAsColumns({{1, 6, 4, 0}}));
}

}  // namespace
}  // namespace warpstring
