#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/arguments.h"
#include "client/cli/numbers.h"
#include "client/cli/pattern_list.h"
#include "client/cli/steps.h"
#include "google/protobuf/text_format.h"
#include "tests/client/scratch.h"

namespace warpstring::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(NumbersTest, ReadsDecimalAndHexadecimalToTheirLimits) {
  EXPECT_EQ(ParseUnsigned("010"), 10);
  EXPECT_EQ(ParseUnsigned("0xFf"), 255);
  EXPECT_EQ(ParseUnsigned("18446744073709551615"), std::numeric_limits<uint64_t>::max());
  EXPECT_EQ(ParseSigned("-9223372036854775808"), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(ParseSigned("+0x10"), 16);
  for (const char* text : {"", "-1", "0x", "1.5", "1 ", "1k", "18446744073709551616"}) {
    EXPECT_EQ(ParseUnsigned(text), std::nullopt) << text;
  }
  for (const char* text : {"-", "--1", "9223372036854775808", "-9223372036854775809"}) {
    EXPECT_EQ(ParseSigned(text), std::nullopt) << text;
  }
}

TEST(NumbersTest, ReadsTimeouts) {
  EXPECT_EQ(ParseTimeout("1.5").value(), absl::Milliseconds(1500));
  EXPECT_EQ(ParseTimeout("250ms").value(), absl::Milliseconds(250));
  EXPECT_EQ(ParseTimeout("0").value(), absl::InfiniteDuration());
  for (const char* text : {"", "-1", "-1s", "soon", "1.2.3"}) {
    EXPECT_FALSE(ParseTimeout(text).ok()) << text;
  }
}

TEST(StepsTest, ReadsEveryStep) {
  const std::pair<std::string, std::string> cases[] = {
      {"add-bytes=-1", "add_bytes { delta: -1 }"},
      {"add_bytes=0x100000001", "add_bytes { delta: 1 }"},
      {"upper=ascii", "upper { ascii_only: true }"},
      {"lower=ascii", "lower { ascii_only: true }"},
      {"upper", "upper {}"},
      {"lower", "lower {}"},
      {"casefold", "casefold {}"},
      {"normalize", "normalize { form: NORMAL_FORM_NFC }"},
      {"normalize=nfkd", "normalize { form: NORMAL_FORM_NFKD }"},
      {"normalize=NFD", "normalize { form: NORMAL_FORM_NFD }"},
      {"strip-accents", "strip_accents {}"},
      {"trim", "trim {}"},
      {"collapse_whitespace", "collapse_whitespace {}"},
      {"slice=1:-1", "slice { start: 1 stop: -1 }"},
      {"slice=,0", "slice { start: 0 stop: 0 }"},
      {"slice=-5000000000:", "slice { start: -2147483648 stop: 2147483647 }"},
      {"reverse", "reverse {}"},
      {"reverse-complement", "reverse_complement {}"},
      {"encode", "encode { encoding: ENCODING_BASE64 }"},
      {"encode=base64url", "encode { encoding: ENCODING_BASE64_URL }"},
      {"decode=percent", "decode { encoding: ENCODING_PERCENT }"},
      {"encode=hex", "encode { encoding: ENCODING_HEX }"},
      {"decode=hex", "decode { encoding: ENCODING_HEX }"},
      {"decode=hex,keep-invalid", "decode { encoding: ENCODING_HEX keep_invalid: true }"},
      {"shift-bits=-3", "shift_bits { delta: -3 }"},
      {"rotate-bits=5000000000", "rotate_bits { delta: 5000000000 }"},
      {"move-bits=8,3,-3", "move_bits { start: 8 count: 3 delta: -3 }"},
  };
  for (const auto& [text, message] : cases) {
    v1::Step expected;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(message, &expected));
    EXPECT_EQ(ParseStep(text).value().SerializeAsString(), expected.SerializeAsString()) << text;
  }
}

std::string Translate(const std::string& lists, std::string text) {
  const v1::Step step = ParseStep("translate=" + lists).value();
  for (char& byte : text) byte = step.translate().table().at(static_cast<uint8_t>(byte));
  return text;
}

TEST(StepsTest, TranslatesAsTrDoes) {
  EXPECT_EQ(Translate("a-mn-z,n-za-m", "Hello"), "Hryyb");
  EXPECT_EQ(Translate("0-9,#", "pin 1290"), "pin ####");
  EXPECT_EQ(Translate(R"(\,\t\\\-,;_/+)", ",\t\\-"), ";_/+");
  EXPECT_EQ(Translate(R"(\x80-\xff,?)", "a\x80\xFF"), "a??");
  EXPECT_EQ(Translate("-=,=-", "a-b=c"), "a=b-c");
}

TEST(StepsTest, RefusalsSayWhatToWrite) {
  const std::pair<std::string, std::string> cases[] = {
      {"upper=latin", "upper=ascii"},
      {"trim=left", "no value"},
      {"normalize=unspecified", "nfkc"},
      {"normalize=nfx", "nfkc"},
      {"slice=3", "START:STOP"},
      {"slice=1:2:3", "START:STOP"},
      {"slice=a:", "START:STOP"},
      {"encode=base32", "base64url"},
      {"encode=hex,keep-invalid", "encode=ENCODING"},
      {"decode=hex,keep", "keep-invalid"},
      {"add-bytes", "add-bytes=N"},
      {"shift-bits=1,2", "shift-bits=N"},
      {"rotate-bits=x", "rotate-bits=N"},
      {"move-bits=1,2", "START,COUNT,DELTA"},
      {"move-bits=-1,2,3", "START,COUNT,DELTA"},
      {"translate=abc", "FROM,TO"},
      {"translate=abc,", "FROM,TO"},
      {"translate=abc,xy", "FROM,TO"},
      {"translate=a,b,c", "FROM,TO"},
      {"translate=z-a,x", "FROM,TO"},
      {"translate=\u00e9,e", "FROM,TO"},
      {R"(translate=\xg0,e)", "FROM,TO"},
      {R"(translate=a,\)", "FROM,TO"},
      {"", "no such step"},
      {"sparkle", "add-bytes, translate"},
  };
  for (const auto& [text, hint] : cases) {
    EXPECT_THAT(std::string(ParseStep(text).status().message()), HasSubstr(hint)) << text;
  }
}

TEST(ArgumentsTest, BundlesFlagsAsGrepDoes) {
  const Arguments arguments = ParseArguments({"search", "-Fnbex", "one", "-e", "-v"}).value();
  EXPECT_EQ(arguments.command, Command::kSearch);
  EXPECT_TRUE(arguments.match.fixed_strings);
  EXPECT_TRUE(arguments.search.line_number);
  EXPECT_TRUE(arguments.search.byte_offset);
  EXPECT_FALSE(arguments.search.invert);
  EXPECT_THAT(arguments.patterns, ElementsAre("x", "-v"));
  EXPECT_THAT(arguments.files, ElementsAre("one"));
}

TEST(ArgumentsTest, TakesAnyWordAsAPatternOrAFile) {
  for (const std::string word :
       {"", "[a,b]", "[]", "[[aabb]]", "{}", "%%", "++", "hash", "search", "a=b", "\"q\"", " "}) {
    const std::vector<std::string> lines[] = {{"search", word, word},
                                              {"search", "-e", word, word},
                                              {"search", "--regexp=" + word, word},
                                              {"search", "--", word, word}};
    for (const std::vector<std::string>& line : lines) {
      const Arguments arguments = ParseArguments(line).value();
      EXPECT_THAT(arguments.patterns, ElementsAre(word));
      EXPECT_THAT(arguments.files, ElementsAre(word));
    }
  }
  EXPECT_THAT(ParseArguments({"search", "--", "-v"}).value().patterns, ElementsAre("-v"));
  EXPECT_THAT(ParseArguments({"search", "-e", "--"}).value().patterns, ElementsAre("--"));
  EXPECT_THAT(ParseArguments({"search", "x", "a", "--", "-b"}).value().files,
              ElementsAre("a", "-b"));
}

TEST(ArgumentsTest, TheLastWordOnFileNamesCounts) {
  EXPECT_FALSE(ParseArguments({"search", "x", "a"}).value().search.with_filename);
  EXPECT_TRUE(ParseArguments({"search", "x", "a", "-"}).value().search.with_filename);
  EXPECT_FALSE(ParseArguments({"search", "-Hh", "x", "a", "b"}).value().search.with_filename);
  EXPECT_TRUE(ParseArguments({"search", "-hH", "x"}).value().search.with_filename);
}

TEST(ArgumentsTest, ColorTakesAValueOnlyAfterAnEqualsSign) {
  const Arguments bare = ParseArguments({"search", "--color=never", "--color", "always"}).value();
  EXPECT_EQ(bare.color, "auto");
  EXPECT_THAT(bare.patterns, ElementsAre("always"));
  EXPECT_EQ(ParseArguments({"search", "--colour=always", "x"}).value().color, "always");
}

TEST(ArgumentsTest, TakesAnyWordAsAReplacement) {
  const Arguments arguments = ParseArguments({"replace", "-ex", "--with", "[a,b]",
                                              "--with=", "--with", "", "--with", "-", "f"})
                                  .value();
  EXPECT_THAT(arguments.replacements, ElementsAre("[a,b]", "", "", "-"));
  EXPECT_THAT(arguments.files, ElementsAre("f"));
}

TEST(ArgumentsTest, CommonOptionsGoBeforeOrAfterTheCommand) {
  const Arguments arguments =
      ParseArguments({"--json", "--server", "unix:a", "hash", "--timeout=3"}).value();
  EXPECT_TRUE(arguments.json);
  EXPECT_EQ(arguments.server, "unix:a");
  EXPECT_EQ(arguments.timeout, "3");
  EXPECT_THAT(arguments.files, ElementsAre("-"));
}

TEST(PatternListTest, ReadsWordsAndFiles) {
  const client::Scratch scratch;
  const std::string path = scratch.Write("words", "\xEF\xBB\xBFone\r\n\r\n \n\n\xFFlast");
  const PatternList list = ReadPatterns({"a\nb"}, {path}).value();
  EXPECT_THAT(list.texts, ElementsAre("a", "b", "one", " ", "\xFFlast"));
  EXPECT_FALSE(list.matches_every_line);
  EXPECT_EQ(list.Origin(1), "pattern 2");
  EXPECT_EQ(list.Origin(4), path + ":5");
}

TEST(PatternListTest, RefusesAFileWhoseLinesEndWithCrAlone) {
  const client::Scratch scratch;
  const absl::Status status = ReadPatterns({}, {scratch.Write("words", "one\rtwo\r")}).status();
  EXPECT_THAT(std::string(status.message()), HasSubstr("CR but no LF"));
  EXPECT_THAT(ReadPatterns({}, {scratch.Write("words", "one\rtwo\n")}).value().texts,
              ElementsAre("one\rtwo"));
}

TEST(PatternListTest, AnEmptyWordMatchesEveryLine) {
  EXPECT_TRUE(ReadPatterns({""}, {}).value().matches_every_line);
  EXPECT_TRUE(ReadPatterns({"a\n"}, {}).value().matches_every_line);
}

}  // namespace
}  // namespace warpstring::cli
