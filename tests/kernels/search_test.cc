#include "kernels/search/search.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "kernels/search/literal_set.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/search_reference.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

using namespace std::string_literals;

std::vector<std::string_view> Views(const TestRows& literals) {
  return {literals.begin(), literals.end()};
}

std::shared_ptr<const LiteralSet> Compile(const TestRows& literals, MatchKind kind,
                                          int64_t dense_bytes = LiteralSet::kDefaultDenseBytes) {
  return std::make_shared<LiteralSet>(Views(literals), kind, dense_bytes);
}

OperationPtr Search(std::shared_ptr<const LiteralSet> set, Report report = Report::kMatches,
                    const std::vector<StepPtr>& steps = {}) {
  return MakePipeline(steps, MakeLiteralSearch(std::move(set), report));
}

Columns Counts(SearchColumn by, const std::vector<uint32_t>& keys,
               const std::vector<uint64_t>& counts) {
  Columns columns(5);
  columns[by] = ColumnOf(keys);
  columns[kSearchCounts] = ColumnOf(counts);
  return columns;
}

class SearchTest : public BackendTest {
 protected:
  enum class Forms : uint8_t { kEvery, kOne };

  void ExpectReference(const TestRows& literals, const TestRows& rows, Forms forms,
                       int64_t dense_bytes = LiteralSet::kDefaultDenseBytes) const {
    const NaiveSearch naive(literals, rows);
    for (const MatchKind kind : kKinds) {
      const auto set = Compile(literals, kind, dense_bytes);
      for (const Report report : kReports) {
        SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind) << ", report "
                                        << static_cast<int>(report));
        if (forms == Forms::kEvery) {
          ExpectAlways(Search(set, report), rows, naive.Expected(kind, report));
        } else {
          const RunResult result = RunOnce(Search(set, report), rows);
          EXPECT_TRUE(Gives(result, naive.Expected(kind, report)));
          EXPECT_FALSE(result.fell_back);
        }
      }
    }
  }
};
WS_ON_EVERY_BACKEND(SearchTest);

TEST_P(SearchTest, NamedCases) {
  const struct {
    const char* name;
    MatchKind kind;
    TestRows literals;
    TestRows rows;
    std::vector<Match> matches;  // Row, end, start, pattern.
  } cases[] = {
      {"NoRows", kLongest, {"a"}, {}, {}},
      {"OnlyEmptyRows", kOverlapping, {"a"}, TestRows(40), {}},
      {"NoPatterns", kLongest, {}, {"abc"}, {}},
      {"PrefixLongest", kLongest, {"ab", "abc"}, {"abcab"}, {{0, 3, 0, 1}, {0, 5, 3, 0}}},
      {"PrefixFirst", kFirst, {"ab", "abc"}, {"abcab"}, {{0, 2, 0, 0}, {0, 5, 3, 0}}},
      {"SuffixLosesToEarlierStart", kFirst, {"bc", "abc"}, {"abc"}, {{0, 3, 0, 1}}},
      {"SuffixOverlapping",
       kOverlapping,
       {"c", "bc", "abc"},
       {"abc"},
       {{0, 3, 0, 2}, {0, 3, 1, 1}, {0, 3, 2, 0}}},
      {"InsideAFailedLongerOne", kLongest, {"abcd", "bc"}, {"abce"}, {{0, 3, 1, 1}}},
      {"ShorterOneAfterAMatch",
       kLongest,
       {"ab", "bcd", "cd"},
       {"abcd"},
       {{0, 2, 0, 0}, {0, 4, 2, 2}}},
      {"DuplicatesTieLow", kLongest, {"b", "a", "a"}, {"a"}, {{0, 1, 0, 1}}},
      {"DuplicatesOverlap", kOverlapping, {"a", "a"}, {"a"}, {{0, 1, 0, 0}, {0, 1, 0, 1}}},
      {"NotAcrossRows", kLongest, {"ab"}, {"ba", "ba", "", "ba"}, {}},
      {"NotAcrossRowsForwards", kOverlapping, {"ab"}, {"ba", "ba", "", "ba"}, {}},
      {"NotIntoLineEndings", kOverlapping, {"a\n", "a\r", "\nb"}, {"a", "ba", "b"}, {}},
      {"HighBytesAndNul",
       kLongest,
       {"\xff\x80", "\0"s},
       {"\x7f\xff\x80\0"s},
       {{0, 3, 1, 0}, {0, 4, 3, 1}}},
      {"OddRunOfA", kLongest, {"aa"}, {"aaa", "aaaa"}, {{0, 2, 0, 0}, {1, 2, 0, 0}, {1, 4, 2, 0}}},
  };
  for (const auto& [name, kind, literals, rows, matches] : cases) {
    SCOPED_TRACE(name);
    ExpectAlways(Search(Compile(literals, kind)), rows, MatchesAsColumns(matches));
    ExpectReference(literals, rows, Forms::kOne);
  }
}

TEST_P(SearchTest, PublishedVectors) {
  const auto file = ReadTestData("vectors/literals.jsonl");
  if (!file) GTEST_SKIP() << kNoTestData;
  const std::map<std::string, MatchKind> kinds = {
      {"leftmost-longest", kLongest}, {"leftmost-first", kFirst}, {"overlapping", kOverlapping}};
  const TestRows lines = LinesOf(*file);
  ASSERT_EQ(lines.size(), 219);
  for (const std::string& line : lines) {
    SCOPED_TRACE(line);
    const auto vector = nlohmann::json::parse(line);
    // Lowering both sides is what ignoring ASCII case means.
    const bool fold = vector["ignore_case"];
    TestRows literals;
    for (const auto& digits : vector["literals_hex"]) {
      literals.push_back(FromHex(digits.get<std::string>()));
      if (fold) absl::AsciiStrToLower(&literals.back());
    }
    std::vector<Match> matches;
    for (const auto& match : vector["matches"])
      matches.push_back({0, match[2], match[1], match[0]});
    const auto set = CompileLiterals(Views(literals), kinds.at(vector["match_kind"])).value();
    const OperationPtr search =
        Search(set, Report::kMatches, std::vector<StepPtr>(fold ? 1 : 0, MakeAsciiLower()));
    const TestRows rows = {FromHex(vector["row_hex"].get<std::string>())};
    if (ShortTests()) {
      EXPECT_TRUE(Gives(RunOnce(search, rows), MatchesAsColumns(matches)));
    } else {
      ExpectAlways(search, rows, MatchesAsColumns(matches));
    }
  }
}

// The published regexes that are only literals joined by `|`.
TEST_P(SearchTest, PublishedCountsOfWholeFiles) {
  const auto file = ReadTestData("vectors/whole_file_counts.jsonl");
  if (!file) GTEST_SKIP() << kNoTestData;
  int checked = 0;
  for (const std::string& line : LinesOf(*file)) {
    const auto vector = nlohmann::json::parse(line);
    TestRows literals;
    bool plain = !vector["ignore_case"].get<bool>();
    for (const auto& each : vector["regexes"]) {
      const std::string regex = each;
      plain &= regex.find_first_of("\\[(.*+?^${") == std::string::npos;
      for (const auto literal : absl::StrSplit(regex, '|')) literals.emplace_back(literal);
    }
    if (!plain) continue;
    const RunResult result =
        RunOnce(Search(Compile(literals, kFirst)),
                TestRows{ReadTestData(vector["file"].get<std::string>()).value_or("")});
    int64_t measured = 0;
    for (const uint32_t id : Values<uint32_t>(result.columns.at(kSearchPatternIds))) {
      measured += vector["measure"] == "matches" ? 1 : std::ssize(literals[id]);
    }
    EXPECT_EQ(measured, vector["expected"].get<int64_t>()) << vector["name"];
    ++checked;
  }
  EXPECT_GE(checked, 15);
}

TEST_P(SearchTest, MatchAcrossAnyChunkEdgeIsFoundOnce) {
  for (const int length : {2, 32, 33, 34, 65, 300}) {
    const std::string literal = "b" + std::string(length - 2, 'a') + "c";
    std::string row;
    for (int i = 0; i < 600; ++i) row += literal + (length % 2 == 0 ? "." : "..");
    const int period = static_cast<int>(row.size()) / 600;  // Odd, so it meets every alignment.
    std::vector<Match> matches(600);
    for (uint32_t i = 0; i < 600; ++i) matches[i] = {0, i * period + length, i * period, 0};
    for (const MatchKind kind : kKinds) {
      EXPECT_TRUE(Gives(RunOnce(Search(Compile({literal}, kind)), TestRows{row}),
                        MatchesAsColumns(matches)))
          << length;
    }
  }
}

TEST_P(SearchTest, NoMatchAcrossTwoRequests) {
  for (const MatchKind kind : kKinds) {
    const auto results = RunTogether(Search(Compile({"needle"}, kind)),
                                     {{"a nee"}, {"dle needle n"}, {}, {"eedle"}});
    EXPECT_TRUE(Gives(results[0], MatchesAsColumns({})));
    EXPECT_TRUE(Gives(results[1], MatchesAsColumns({{0, 10, 4, 0}})));
    EXPECT_TRUE(Gives(results[2], MatchesAsColumns({})));
    EXPECT_TRUE(Gives(results[3], MatchesAsColumns({})));
  }
}

TEST_P(SearchTest, EveryShortRowOverTwoLetters) {
  TestRows rows = {""};
  for (size_t i = 0; rows[i].size() < 8; ++i) {
    rows.push_back(rows[i] + 'a');
    rows.push_back(rows[i] + 'b');
  }
  Random random(13);
  for (int round = 0; round < (ShortTests() ? 4 : 25); ++round) {
    TestRows literals(random.Between(1, 5));
    for (std::string& literal : literals) literal = rows[random.Between(1, 30)];
    SCOPED_TRACE(testing::PrintToString(literals));
    ExpectReference(literals, rows, Forms::kOne);
  }
}

TEST_P(SearchTest, RandomSetsAgreeWithReferenceAtEveryDensity) {
  Random random(14);
  for (int round = 0; round < 18; round += ShortTests() ? 7 : 1) {
    SCOPED_TRACE(round);
    const std::string alphabet = round % 3 == 0   ? "ab"
                                 : round % 3 == 1 ? "a\xff\0\r\n"s
                                                  : "aaaaaaab";
    TestRows literals(random.Between(1, 30));
    for (std::string& literal : literals)
      literal = random.Text(random.Between(1, 3 + 4 * round), alphabet);
    const int64_t dense_bytes =
        round % 2 == 0 ? LiteralSet::kDefaultDenseBytes : random.Between(0, 400);
    ExpectReference(literals, random.Rows(round < 16 ? 1'000 : 70'000, alphabet),
                    round < 6 && !ShortTests() ? Forms::kEvery : Forms::kOne, dense_bytes);
  }
}

TEST_P(SearchTest, EveryByteValueInDenseAndSparseStates) {
  TestRows literals;
  std::string row;
  for (int byte = 0; byte < 256; ++byte) {
    literals.push_back({'x', static_cast<char>(byte), 'x'});
    row += literals.back();
  }
  for (const int64_t dense_bytes : {int64_t{0}, LiteralSet::kDefaultDenseBytes}) {
    ExpectReference(literals, {row}, Forms::kOne, dense_bytes);
  }
}

TEST_P(SearchTest, LongestLiteralsThatOverlapThemselves) {
  const std::string longest(kMaxLiteralBytes, 'a');
  const std::string run(3 * kMaxLiteralBytes + 77, 'a');
  ExpectReference({longest.substr(1000), longest, "ab"},
                  {run + "b" + run, longest.substr(1), longest}, Forms::kOne);
}

TEST_P(SearchTest, LargeDictionariesOnEnglish) {
  const auto text = ReadTestData("corpus/text/sherlock.txt");
  const auto words = ReadTestData("patterns/words-100k.txt");
  if (!text || !words) GTEST_SKIP() << kNoTestData;
  ExpectReference(LinesOf(*words), LinesOf(*text), Forms::kOne);
}

// Enough bytes that a GPU thread's chunk reaches its full size.
TEST_P(SearchTest, LargeBatchOfRepeatedText) {
  Random random(16);
  TestRows literals(40);
  for (std::string& literal : literals) literal = random.Text(random.Between(4, 9), "abcd");
  std::string block = random.Text(100'000, "abcdabcdabcdabcdabcdabcdabcdabcd\n") + "\n";
  const TestRows rows = LinesOf(block);
  const NaiveSearch naive(literals, rows);
  const std::vector<Input> copies(GetParam().starts_with("cuda") ? 700 : 20,
                                  Input::FromLines(block));
  for (const MatchKind kind : {kLongest, kOverlapping}) {
    const Columns expected = naive.Expected(kind, Report::kMatches);
    for (const RunResult& result :
         RunAsOneBatch(backend(), *Search(Compile(literals, kind)), copies)) {
      ASSERT_TRUE(Gives(result, expected));
    }
  }
}

TEST_P(SearchTest, LargeRowOfAWithAa) {
  // The emulated device has tiny tiles, so a shorter row gives it more levels than a GPU has.
  const uint32_t size = GetParam().starts_with("emulated") || ShortTests() ? 1 << 20 : 64 << 20;
  const TestRows rows = {std::string(size, 'a')};
  const auto set = Compile({"aa"}, kLongest);
  const RunResult result = RunOnce(Search(set), rows);
  ASSERT_TRUE(result.status.ok()) << result.status;
  EXPECT_FALSE(result.fell_back);
  const auto starts = Values<uint32_t>(result.columns[kSearchStarts]);
  const auto ends = Values<uint32_t>(result.columns[kSearchEnds]);
  ASSERT_EQ(starts.size(), size / 2);
  uint32_t right = 0;
  while (right < size / 2 && starts[right] == 2 * right && ends[right] == 2 * right + 2) ++right;
  EXPECT_EQ(right, size / 2);
  EXPECT_TRUE(Gives(RunOnce(Search(Compile({"aa"}, kOverlapping), Report::kRowCounts), rows),
                    Counts(kSearchRows, {0}, {size - 1})));
  EXPECT_TRUE(Gives(RunOnce(Search(set, Report::kPatternCounts), rows),
                    Counts(kSearchPatternIds, {0}, {size / 2})));
}

TEST_P(SearchTest, CountsGoPast32Bits) {
  const auto set = Compile(TestRows(100'000, "a"), kOverlapping);
  const RunResult result =
      RunOnce(Search(set, Report::kRowCounts), TestRows{std::string(50'000, 'a')});
  EXPECT_TRUE(Gives(result, Counts(kSearchRows, {0}, {5'000'000'000})));
  EXPECT_EQ(SearchTotal(result.columns), 5'000'000'000);
}

TEST_P(SearchTest, HugeOutputIsRefusedBeforeItIsMadeAndSparesNeighbours) {
  TestRows literals(100'000, "a");
  literals.front() = "b";
  const auto set = Compile(literals, kOverlapping);
  const std::vector<TestRows> requests = {{"b"}, TestRows(1'000, std::string(50, 'a')), {"", "cb"}};
  for (const Report report : {Report::kMatches, Report::kRowPatterns}) {
    const auto results = RunTogether(Search(set, report), requests, 1 << 20);
    EXPECT_THAT(results[1].status,
                FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
    for (const int i : {0, 2}) {
      EXPECT_TRUE(
          Gives(results[i], NaiveSearch({"b"}, requests[i]).Expected(kOverlapping, report)));
    }
  }
}

TEST_P(SearchTest, ReplyLimitIsExactAndBadRowsSpareNeighboursInEveryReport) {
  const TestRows literals = {"a", "b"};
  const TestRows decoded = {"b", "", "ab"};
  const TestRows rows = {"62", "", "6162"};
  for (const Report report : kReports) {
    const auto operation = Search(Compile(literals, kLongest), report, {MakeHexDecode(false)});
    const Columns expected = NaiveSearch(literals, decoded).Expected(kLongest, report);
    int64_t bytes = 0;
    for (const Column& column : expected) bytes += std::ssize(column);
    const auto results = RunTogether(operation, {rows, {"6161", "zz"}, rows}, bytes);
    EXPECT_TRUE(Gives(results[0], expected));
    EXPECT_THAT(results[1].status, FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"));
    EXPECT_TRUE(Gives(results[2], expected));
    EXPECT_THAT(RunTogether(operation, {rows}, bytes - 1)[0].status,
                FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  }
}

TEST(SearchRulesTest, RefusesLiteralsPastTheLimits) {
  constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;
  const std::string longest(kMaxLiteralBytes, 'a');
  const absl::Status empty = CheckLiterals(Views({"a", ""}));
  EXPECT_THAT(empty, FailsWith(absl::StatusCode::kInvalidArgument, "EMPTY_PATTERN"));
  EXPECT_EQ(ContextOf(empty).index, 1);
  EXPECT_THAT(CheckLiterals(Views({longest + "a"})), FailsWith(kExhausted, "PATTERN_TOO_LARGE"));
  EXPECT_THAT(CheckLiterals(std::vector<std::string_view>(kMaxLiterals + 1, "a")),
              FailsWith(kExhausted, "TOO_MANY_PATTERNS"));
  EXPECT_THAT(CheckLiterals(std::vector<std::string_view>(
                  kMaxLiteralSetBytes / kMaxLiteralBytes + 1, longest)),
              FailsWith(kExhausted, "PATTERN_SET_TOO_LARGE"));
}

}  // namespace
}  // namespace warpstring
