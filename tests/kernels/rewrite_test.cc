// Replacements that are made from the match, judged by RE2 and OpenSSL.

#include <openssl/hmac.h>
#include <re2/re2.h>

#include <deque>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "kernels/hash/row_hash.h"
#include "kernels/replace/replace.h"
#include "tests/kernels/random_regex.h"
#include "tests/kernels/re2_reference.h"
#include "tests/kernels/regex_rig.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

constexpr ReplacementKind kRewriteKind = ReplacementKind::kRewrite;
constexpr ReplacementKind kPseudonymKind = ReplacementKind::kPseudonym;

absl::StatusOr<StepPtr> RewriteStep(const TestRows& regexes, const std::vector<Replacement>& with,
                                    const RegexOptions& options = {}) {
  return MakeReplace(MakeRegexMatcher(CompileSet(regexes, options).value()), with);
}

bool RunsOnEveryBackend(const std::string& regex, const RegexOptions& options) {
  const auto set = CompileSet({regex}, options);
  return set.ok() && CpuPatterns(**set).empty();
}

std::string OpenSslPseudonym(const Replacement& with, std::string_view value) {
  std::string digest(32, 0);
  HMAC(EVP_sha256(), with.key.data(), static_cast<int>(with.key.size()),
       reinterpret_cast<const uint8_t*>(value.data()), value.size(),
       reinterpret_cast<uint8_t*>(digest.data()), nullptr);
  return std::string(with.bytes) + absl::BytesToHexString(digest).substr(0, with.hex_digits);
}

std::string RandomRewrite(Random& random, int groups) {
  std::string rewrite;
  for (int64_t parts = random.Between(0, 6); parts > 0; --parts) {
    const int64_t kind = random.Between(0, 9);
    if (kind < 6) {
      absl::StrAppend(&rewrite, "\\", random.Between(0, std::min(groups, 9)));
    } else {
      rewrite += kind == 6 ? R"(\\)" : random.Text(random.Between(1, 11), "<>1$");
    }
  }
  return rewrite;
}

// What takes the place of a group, which is ASCII if it is masked.
std::string NaiveInsert(const RE2& regex, const Replacement& with,
                        const std::vector<re2::StringPiece>& groups) {
  const re2::StringPiece old = groups[with.group];
  std::string text;
  if (with.kind == kRewriteKind) {
    EXPECT_TRUE(regex.Rewrite(&text, std::string(with.bytes), groups.data(), std::ssize(groups)));
  } else if (with.kind == kPseudonymKind) {
    text = OpenSslPseudonym(with, {old.data(), old.size()});
  } else {
    const size_t times = with.kind == ReplacementKind::kMask ? old.size() : 1;
    for (size_t time = 0; time < times; ++time) text += with.bytes;
  }
  return text;
}

// Each match of the set gets the groups that its own regex finds at its start.
TestRows NaiveRewrite(const TestRows& rows, const TestRows& regexes, const std::deque<RE2>& each,
                      const std::vector<Replacement>& replacements) {
  const Columns found =
      Re2Reference(regexes, {}, rows, /*ends_alone=*/true).Expected(Report::kMatches);
  TestRows result = rows;
  for (size_t m = Values<uint32_t>(found[kSearchRows]).size(); m-- > 0;) {
    const auto at = [&](SearchColumn column) { return Values<uint32_t>(found[column])[m]; };
    const std::string& row = rows[at(kSearchRows)];
    const RE2& regex = each[at(kSearchPatternIds)];
    std::vector<re2::StringPiece> groups(regex.NumberOfCapturingGroups() + 1);
    EXPECT_TRUE(regex.Match(row, at(kSearchStarts), row.size(), RE2::ANCHOR_START, groups.data(),
                            std::ssize(groups)));
    const Replacement& with = replacements[at(kSearchPatternIds)];
    const re2::StringPiece old = groups[with.group];
    if (old.data() == nullptr) continue;
    result[at(kSearchRows)].replace(old.data() - row.data(), old.size(),
                                    NaiveInsert(regex, with, groups));
  }
  return result;
}

int RewriteRounds(int usual) { return ShortTests() ? usual / 10 : usual; }

class RewriteTest : public BackendTest {
 protected:
  void ExpectRows(const TestRows& regexes, const std::vector<Replacement>& with,
                  const TestRows& rows, const TestRows& expected) const {
    SCOPED_TRACE(regexes.front());
    ExpectAlways(Transform({RewriteStep(regexes, with).value()}), rows, RowsAsColumns(expected));
  }
};

TEST(RewriteStepTest, RefusesTheRewritesThatRe2Refuses) {
  const RE2 regex("(a)(?:b)(c)?");
  const MatcherPtr matcher = MakeRegexMatcher(CompileSet({regex.pattern()}).value());
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    const std::string rewrite = random.Text(random.Between(0, 6), R"(\\\0123x)");
    std::string error;
    EXPECT_EQ(MakeReplace(matcher, {{rewrite, kRewriteKind}}).ok(),
              regex.CheckRewriteString(rewrite, &error))
        << rewrite;
  }
}

TEST(RewriteStepTest, ErrorNamesThePatternThatLacksAGroup) {
  for (const Replacement& with : {Replacement{R"(\2)", kRewriteKind}, Replacement{.group = 2}}) {
    const absl::Status status = RewriteStep({"(a)(b)", "((c))", "(d)", "e"}, {with}).status();
    EXPECT_THAT(status, FailsWith(absl::StatusCode::kInvalidArgument, "NO_SUCH_GROUP"));
    EXPECT_EQ(ContextOf(status).index, 2);
    EXPECT_TRUE(RewriteStep({"a", "(b)(c)"}, {{"x"}, with}).ok());
  }
}

TEST(RewriteStepTest, KeysDifferAndHoldNoSecret) {
  const MatcherPtr matcher = MakeRegexMatcher(CompileSet({"(a)(b)"}).value());
  const auto key = [&](const Replacement& with) {
    return Transform({MakeReplace(matcher, {with}).value()})->key();
  };
  const Replacement secret = {.kind = kPseudonymKind, .key = "a secret key"};
  const std::vector<Replacement> all = {secret,
                                        {.kind = kPseudonymKind, .key = "another key"},
                                        {"p", kPseudonymKind, 0, secret.key},
                                        {"", kPseudonymKind, 1, secret.key},
                                        {"", kPseudonymKind, 0, secret.key, 17},
                                        {R"(\1x)", kRewriteKind},
                                        {R"(x\1)", kRewriteKind},
                                        {R"(x\2)", kRewriteKind},
                                        {R"(x\2)"}};
  for (size_t i = 0; i < all.size(); ++i) {
    for (size_t j = 0; j < all.size(); ++j) EXPECT_EQ(key(all[i]) == key(all[j]), i == j);
  }
  const HmacKey states = MakeHmacKey(secret.key);
  EXPECT_EQ(key(secret).find(secret.key), std::string::npos);
  EXPECT_EQ(key(secret).find(std::string_view(reinterpret_cast<const char*>(&states), 8)),
            std::string::npos);
}

TEST_P(RewriteTest, KnownAnswers) {
  ExpectRows({"(x*)"}, {{R"([\1])", kRewriteKind}}, {"ab", "", "axxb"},
             {"[]a[]b[]", "[]", "[]a[xx]b[]"});
  ExpectRows({"(?:(a)|(b))+"}, {{R"(\2\1\\\0)", kRewriteKind}}, {"ab b"}, {R"(ba\ab b\b)"});
  ExpectRows({"(a)?b"}, {{R"(\1\1)", kRewriteKind}}, {"b", "abb"}, {"", "aa"});
  ExpectRows({"a(é*)(b)?"}, {{"*", ReplacementKind::kMask, 1}}, {"aééb a"}, {"a**b a"});
  ExpectRows({"a(é*)(b)?"}, {{.bytes = "x", .group = 2}}, {"aéb aé"}, {"aéx aé"});
  ExpectRows({"a(c*)b"}, {{.bytes = "x", .group = 1}}, {"abab"}, {"axbaxb"});
  ExpectRows({"()()()()()()()()()()(a)b"}, {{.bytes = "x", .group = 11}}, {"ab"}, {"xb"});
  // RFC 4231, test case 2.
  ExpectRows({"w.*"}, {{"=", kPseudonymKind, 0, "Jefe", 64}}, {"-what do ya want for nothing?"},
             {"-=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"});

  const auto literals = CompileLiterals({"k", "ab"}, {.ignore_case = true}).value();
  const std::vector<Replacement> with = {{R"(<\0\0>)", kRewriteKind}, {"", kPseudonymKind, 0, "k"}};
  ExpectAlways(Transform({MakeReplace(MakeLiteralMatcher(literals), with).value()}), {"\u212a-Ab"},
               RowsAsColumns({"<\u212a\u212a>-" + OpenSslPseudonym(with[1], "Ab")}));
}

TEST_P(RewriteTest, RandomRewritesAgreeWithGlobalReplace) {
  Random random(2);
  for (int round = 0; round < RewriteRounds(150); ++round) {
    const RegexOptions options = {.binary = round % 5 == 0};
    RE2::Options settings(RE2::Quiet);
    if (options.binary) settings.set_encoding(RE2::Options::EncodingLatin1);
    const RE2 regex(round % 2 == 0 ? RandomRegex(random) : RandomRegexOfGroups(random), settings);
    if (!RunsOnEveryBackend(regex.pattern(), options)) continue;
    const std::string rewrite = RandomRewrite(random, regex.NumberOfCapturingGroups());
    TestRows rows(6);
    for (std::string& row : rows) row = RandomRegexRow(random, random.Between(0, 30));
    TestRows expected = rows;
    for (std::string& row : expected) RE2::GlobalReplace(&row, regex, rewrite);
    SCOPED_TRACE(regex.pattern() + " to " + rewrite);
    const StepPtr step = RewriteStep({regex.pattern()}, {{rewrite, kRewriteKind}}, options).value();
    ExpectAlways(Transform({step}), rows, RowsAsColumns(expected));
  }
}

TEST_P(RewriteTest, RandomMixesAgreeWithRe2AndOpenSsl) {
  Random random(3);
  for (int round = 0; round < RewriteRounds(60); ++round) {
    TestRows regexes;
    std::deque<RE2> each;
    std::deque<std::string> texts;
    std::vector<Replacement> replacements;
    for (const int64_t count = random.Between(1, 4); std::ssize(regexes) < count;) {
      const std::string regex =
          round % 2 == 0 ? "(" + RandomRegex(random) + ")(b)?" : RandomRegexOfGroups(random);
      if (!RunsOnEveryBackend(regex, {})) continue;
      regexes.push_back(regex);
      const int groups = each.emplace_back(regex).NumberOfCapturingGroups();
      replacements.push_back({.bytes = texts.emplace_back(RandomRewrite(random, groups)),
                              .kind = static_cast<ReplacementKind>(random.Between(0, 3)),
                              .group = static_cast<int32_t>(random.Between(0, groups)),
                              .key = texts.emplace_back(random.Text(random.Between(1, 130))),
                              .hex_digits = static_cast<int32_t>(random.Between(1, 64))});
    }
    const TestRows rows = random.Rows(200, "aaabbc k");
    ExpectRows(regexes, replacements, rows, NaiveRewrite(rows, regexes, each, replacements));
  }
}

TEST_P(RewriteTest, PseudonymsOfEveryLengthAndFromALargeTable) {
  Random random(4);
  const std::string prefix(5000, 'p');
  const std::vector<Replacement> with = {{prefix, kPseudonymKind, 0, "first", 1},
                                         {"", kPseudonymKind, 1, "second", 63}};
  TestRows rows = {"!"};
  TestRows expected = {OpenSslPseudonym(with[0], "!")};
  for (int size = 0; size < 140; ++size) {
    const std::string value = random.Text(size, "abc");
    rows.push_back("<" + value + ">");
    expected.push_back("<" + OpenSslPseudonym(with[1], value) + ">");
  }
  ExpectRows({"!", R"(<(\w*)>)"}, with, rows, expected);
}

TEST_P(RewriteTest, OnlyThePieceWithAHugeMatchToHashGoesToTheCpu) {
  const Replacement with = {.kind = kPseudonymKind, .key = "key"};
  const std::string huge(kMaxDeviceHashRowBytes + 1, 'a');
  const auto results =
      RunTogether(Transform({RewriteStep({"a+"}, {with}).value()}), {{"-" + huge}, {"aa-"}});
  EXPECT_TRUE(Gives(results[0], RowsAsColumns({"-" + OpenSslPseudonym(with, huge)})));
  EXPECT_TRUE(Gives(results[1], RowsAsColumns({OpenSslPseudonym(with, "aa") + "-"})));
  EXPECT_EQ(results[0].fell_back, on_device());
  EXPECT_FALSE(results[1].fell_back);
}

TEST_P(RewriteTest, RowsThatGrowPastEveryLimitFailAlone) {
  std::string rewrite;
  for (int i = 0; i < kMaxRewriteReferences; ++i) rewrite += R"(\0)";
  const auto literal = CompileLiterals({"a"}, MatchKind::kLeftmostFirst).value();
  const std::string filler(2 << 20, 'x');
  const StepPtr step =
      MakeReplace(MakeLiteralMatcher(literal), {{rewrite + filler, kRewriteKind}}).value();
  Budget replies(kMaxBufferBytes);
  ReplyQuota quota(kMaxBufferBytes, replies);
  StepQuota step_quotas[] = {{3 << 20, 0}, {3 << 20, 0}};
  const std::string many(3000, 'a');
  Piece large = {.input = Input::FromLines(many), .quota = &quota, .step_quota = &step_quotas[0]};
  Piece small = {.input = Input::FromLines("ba"), .quota = &quota, .step_quota = &step_quotas[1]};
  StageTimes times;
  ASSERT_TRUE(backend().Run(0, *Transform({step}), {&large, &small}, times).ok());
  EXPECT_THAT(large.outcome.status,
              FailsWith(absl::StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
  EXPECT_TRUE(small.outcome.columns ==
              RowsAsColumns({"b" + std::string(kMaxRewriteReferences, 'a') + filler}));
}

WS_ON_EVERY_BACKEND(RewriteTest);

}  // namespace
}  // namespace warpstring
