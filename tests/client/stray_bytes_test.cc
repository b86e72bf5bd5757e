#include "client/cli/stray_bytes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "client/cli/regex_traits.h"
#include "client/cli/routing.h"
#include "client/lib/utf8.h"
#include "tests/client/fake_server.h"

namespace warpstring::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void ExpectTrait(bool RegexTraits::* trait, const std::vector<std::string>& with,
                 const std::vector<std::string>& without) {
  for (const std::string& regex : with) EXPECT_TRUE(ScanRegex(regex).*trait) << regex;
  for (const std::string& regex : without) EXPECT_FALSE(ScanRegex(regex).*trait) << regex;
}

TEST(RegexTraitsTest, FindsCharactersBeyondAscii) {
  ExpectTrait(
      &RegexTraits::names_non_ascii,
      {"é", "[^é]", R"(\Qé\E)", R"(\pL)", R"([\P{Greek}])", R"(\x80)", R"([\x00-\xff])",
       R"(\x{00e9})", R"(\351)"},
      {"", R"(\x7fff)", R"(\x{7F})", R"(\1777)", R"(\\pL)", R"(\Q\pL\E)", R"([^\x00-\x7f])"});
}

TEST(RegexTraitsTest, FindsWildcards) {
  ExpectTrait(&RegexTraits::has_wildcard,
              {".", "[^x]", R"(\S)", R"([a\W])", R"(\D)", "[[:^alpha:]]", R"(\Q.\E.)", R"(\\.)",
               "[[:alpha:]].", "[[:].[:]]", "(?P<a>.)"},
              {R"(\.)", "[.^]", "[].]", R"([\].])", "[[:alpha:].]", R"(\Q.)", R"(\w\d\s\b)", "\\"});
}

TEST(RegexTraitsTest, KnowsWhenCharactersAreCounted) {
  ExpectTrait(&RegexTraits::counts_characters,
              {".", ".{8}", "a.?b", R"(\S{2,})", "[^]]", "(.){3}", "a.+?", "(.+?){3}", ".+?a*",
               ".+?|a", "(?U)a.+", R"(a.+\B)"},
              {R"(https?://\S+)", R"("[^"]*")", "<.*?>", "<.+?>", "[^]]+", "a{8}", R"(a\B)"});
}

TEST(RegexTraitsTest, FindsFlagsAndWordEdges) {
  ExpectTrait(&RegexTraits::folds_case, {"(?i)a", "(?si:a)"},
              {"(?P<i>a)", "(?:i)", R"(\(?i)", "[(?i)]"});
  ExpectTrait(&RegexTraits::has_grep_word_edge, {R"(\<a)", R"(a\>)"},
              {"<a>", R"(\\<)", R"([\<])", R"(\Q\<\E)"});
}

TEST(Utf8Test, ACharacterMayLieAcrossAnyOffset) {
  for (size_t before = 0; before < 600; ++before) {
    const std::string text = std::string(before, 'a') + "\xF0\x90\x80\x80";
    EXPECT_TRUE(client::IsUtf8(text + std::string(300, 'a'))) << before;
    EXPECT_FALSE(client::IsUtf8(text + "\x80")) << before;
    EXPECT_FALSE(client::IsUtf8(text.substr(0, text.size() - 1) + "a")) << before;
  }
}

StrayBytes For(const std::vector<std::string>& patterns, const MatchFlags& flags = {}) {
  return {ReadPatterns(patterns, {}).value(), flags};
}

TEST(StrayBytesTest, DoNotMatterToPlainAscii) {
  EXPECT_FALSE(For({R"(\b\d{3}-[a-z]+\.)"}, {.ignore_case = true}).Matter());
  EXPECT_FALSE(For({R"(.\pL)"}, {.fixed_strings = true}).Matter());
  EXPECT_TRUE(For({"é"}, {.fixed_strings = true}).Matter());
}

TEST(RoutingTest, SetsApartTheLinesThatAreNotUtf8) {
  const Chunk chunk = {.bytes = "é\n\xE9\r\n\né\xE9\né\xE9", .row_count = 5};
  const StrayBytes stray_bytes = For({"a", ".{2}"});
  const Routing routing = Route(chunk, {}, stray_bytes).value();
  ASSERT_EQ(routing.groups.size(), 2);
  EXPECT_THAT(routing.groups[0].rows, ElementsAre(0, 2));
  EXPECT_TRUE(routing.groups[1].as_bytes);
  EXPECT_THAT(client::ViewRows(routing.groups[1].input).value(),
              ElementsAre("\xE9", "é\xE9", "é\xE9"));
  EXPECT_EQ(routing.doubtful_row, 3);
  EXPECT_THAT(std::string(routing.doubt), HasSubstr("pattern 2 counts"));

  v1::ErrorDetail detail;
  detail.set_row(1);
  const absl::Status error = client::ServerError(absl::StatusCode::kOutOfRange, "bad", detail);
  EXPECT_EQ(client::GetErrorDetail(routing.groups[1].InChunk(error)).value().row(), 3);
}

TEST(RoutingTest, KeepsACleanChunkWhole) {
  EXPECT_TRUE(Route({.bytes = "é\na", .row_count = 2}, {}, For({"."})).value().groups.empty());
}

}  // namespace
}  // namespace warpstring::cli
