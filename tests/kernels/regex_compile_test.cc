#include "absl/strings/str_cat.h"
#include "kernels/regex/required_literals.h"
#include "tests/kernels/random_regex.h"
#include "tests/kernels/regex_fuzzer.h"
#include "tests/kernels/regex_rig.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

using testing::HasSubstr;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

TEST(RegexCompileTest, BadRegexIsNamedWithItsCause) {
  const struct {
    std::string regex;
    absl::StatusCode code;
    const char* reason;
    const char* words;
    RegexOptions options = {};
  } cases[] = {
      {"a(b", kInvalid, "BAD_PATTERN", "missing )"},
      {"[z-a]", kInvalid, "BAD_PATTERN", "z-a"},
      {"a{1001}", kInvalid, "BAD_PATTERN", "{1001}"},
      {"(?x)a", kInvalid, "BAD_PATTERN", "(?x"},
      {"(" + Repeated("é", 500), kInvalid, "BAD_PATTERN", "é..."},
      {"a)(b", kInvalid, "BAD_PATTERN", ")", {.whole_word = true}},
      {"a(?=b)", kInvalid, "UNSUPPORTED_PATTERN", "look-ahead"},
      {"a(?!b)", kInvalid, "UNSUPPORTED_PATTERN", "look-ahead"},
      {"(?<=a)b", kInvalid, "UNSUPPORTED_PATTERN", "look-behind"},
      {"(?<!a)b>", kInvalid, "UNSUPPORTED_PATTERN", "look-behind"},
      {"(a)\\1", kInvalid, "UNSUPPORTED_PATTERN", "back-references"},
      {"(?P<n>a)(?P=n)", kInvalid, "UNSUPPORTED_PATTERN", "back-references"},
      {"(?P<n>a)\\k<n>", kInvalid, "UNSUPPORTED_PATTERN", "back-references"},
      {"café", kInvalid, "UNSUPPORTED_PATTERN", "only ASCII", {.whole_word = true}},
      {"caf\\xe9", kInvalid, "UNSUPPORTED_PATTERN", "only ASCII", {.whole_word = true}},
      {"\\pL+", kInvalid, "UNSUPPORTED_PATTERN", "only ASCII", {.whole_word = true}},
      {"\\pL{1000}", kExhausted, "PATTERN_TOO_LARGE", "RE2 cannot compile"},
      {Repeated("\\pL{0}", 1001), kExhausted, "PATTERN_TOO_LARGE", "\\p classes"},
      {Repeated("a{0,999}b{999,}", 101), kExhausted, "PATTERN_TOO_LARGE", "201798"},
      {std::string(kMaxRegexBytes + 1, 'a'), kExhausted, "PATTERN_TOO_LARGE", "65536"},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(test.regex.substr(0, 20));
    const absl::Status status = CompileSet({"fine", "", test.regex}, test.options).status();
    EXPECT_THAT(status, FailsWith(test.code, test.reason));
    EXPECT_THAT(std::string(status.message()), HasSubstr(test.words));
    EXPECT_EQ(ContextOf(status).index, 2);
  }
}

TEST(RegexCompileTest, SetsPastTheLimitsAreRefused) {
  EXPECT_THAT(CompileSet(TestRows(kMaxRegexes + 1)).status(),
              FailsWith(kExhausted, "TOO_MANY_PATTERNS"));
  EXPECT_THAT(CompileSet(TestRows(129, std::string(kMaxRegexBytes, 'a'))).status(),
              FailsWith(kExhausted, "PATTERN_SET_TOO_LARGE"));
  EXPECT_THAT(CompileSet(TestRows(kMaxRegexes, "\\pL{100}")).status(),
              FailsWith(kExhausted, "PATTERN_SET_TOO_LARGE"));
}

TEST(RegexCompileTest, SaysWhyARegexNeedsRe2) {
  const std::pair<std::string, const char*> cases[] = {
      {"a\\Cb", "\\C"},
      {"(|a)*", "prefer to match nothing"},
      {"[^é]|é", "above U+007F"},
      {Repeated("(", 200) + "a" + Repeated(")", 200), "nested"},
      {"a" + Repeated("*(?i)", 5000), "nested"},
      {Repeated("[ab]{1000}", 17), "too large"}};
  for (const auto& [regex, words] : cases) {
    const auto set = CompileSet({"(a*b*)*", regex}).value();
    ASSERT_EQ(CpuPatterns(*set).size(), 1) << words;
    EXPECT_EQ(CpuPatterns(*set).front().id, 1);
    EXPECT_THAT(std::string(CpuPatterns(*set).front().reason), HasSubstr(words));
  }
}

TEST(RegexCompileTest, EverydayRegexesDoNotNeedRe2) {
  const auto set =
      CompileSet({R"((?i)(password|token)\W+\w+)", "(?i)(^|[^a-z])key[a-z]+", R"((?:^|\PL)\pL+)",
                  "[Bb]ot[Ss]|crawl", R"((\s*\w*)*;)", Repeated(R"(\x{1000})", 300)})
          .value();
  for (const CpuPattern& pattern : CpuPatterns(*set)) ADD_FAILURE() << pattern.id << pattern.reason;
}

TEST(RegexCompileTest, BlowUpGetsAnNfaAndLittleMemory) {
  const auto set = CompileSet({"^.{30}a", "a.{30}$"}, {}, {.dfa_effort = 2'000'000}).value();
  const RegexTables tables = set->View(set->table->data());
  EXPECT_EQ(tables.units[tables.regexes[0].unit].engine, Engine::kNfa);
  EXPECT_EQ(tables.units[tables.regexes[1].unit].engine, Engine::kDfa);
  EXPECT_LT(MemoryBytes(*set), 16 << 10);
}

// Each condition is a row that a warp would follow for each of the choices.
TEST(RegexCompileTest, NoWarpTakesFarMoreStepsThanItsCost) {
  std::string choices = "(?:x";
  for (int i = 0; i < 1000; ++i) choices += "|x";
  const auto gets_a_warp = [&](const std::string& before) {
    const auto set = CompileSet({before + choices + ")"}, {}, {.dfa_effort = 0}).value();
    EXPECT_TRUE(CpuPatterns(*set).empty());
    return set->has_warp_units;
  };
  EXPECT_TRUE(gets_a_warp("(?:a|b)"));
  EXPECT_FALSE(gets_a_warp(R"((?:a\b|b\B|c$|d^|e(?m:$)|f(?m:^)))"));
}

TEST(RegexCompileTest, FindsRequiredLiterals) {
  const std::pair<const char*, std::vector<Clause>> cases[] = {
      {"Chrome/\\d+.*Mobile", {{"chrome/"}, {"mobile"}}},
      {"https?://\\S+", {{"http://", "https://"}}},
      {"(?:foo\\d|barn+)x*", {{"bar", "foo"}}},
      {"(?i)desk", {{"desk", "des\u212a", "de\u017fk", "de\u017f\u212a"}}},
      {"a very long literal indeed", {{"a very long lite"}, {"ral indeed"}}},
      {"(foo)?\\d", {}},
      {"foo|\\d", {}}};
  for (const auto& [regex, clauses] : cases) {
    EXPECT_EQ(RequiredLiterals(ParseRegex(regex, {})), clauses) << regex;
  }
}

// Damaged regexes reach corners of the syntax that the generator does not know.
TEST(RegexCompileTest, FuzzTargetPassesOnDamagedRegexes) {
  Random random(7);
  int compared = 0;
  for (int turn = 0; turn < 1000; ++turn) {
    std::string regex = RandomRegex(random);
    const auto at = static_cast<size_t>(random.Between(0, std::ssize(regex) - 1));
    regex.replace(at, random.Between(0, 1), random.Text(1, "\\[]{}()^-:,?0178QEPpx"));
    const std::string input =
        absl::StrCat(random.Text(1), regex, "\1", RandomRegexRow(random, 9), "\1", regex);
    const FuzzVerdict verdict = JudgeFuzzInput(input);
    ASSERT_NE(verdict, FuzzVerdict::kDiffers) << testing::PrintToString(input);
    compared += verdict == FuzzVerdict::kAgrees ? 1 : 0;
  }
  EXPECT_GT(compared, 300);
}

}  // namespace
}  // namespace warpstring
