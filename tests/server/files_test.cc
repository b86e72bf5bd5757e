// The files that an operator gives, polled step by step, and what the log says of them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "server/access/token_set.h"
#include "server/app/pattern_directory.h"
#include "server/app/pattern_file.h"
#include "server/files/file_watch.h"
#include "server/files/read_file.h"
#include "server/log/log.h"
#include "tests/server/scratch_folder.h"

namespace warpstring {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

// Returns what the polls logged.
std::string Poll(auto& watcher, int times) {
  testing::internal::CaptureStderr();
  for (int i = 0; i < times; ++i) watcher.Poll();
  return testing::internal::GetCapturedStderr();
}

TEST(ReadFileTest, RefusesWhatIsLargeOrNotAFile) {
  const ScratchFolder folder;
  folder.Write("f", "abc");
  ASSERT_EQ(mkfifo(folder.Path("pipe").c_str(), 0600), 0);
  EXPECT_EQ(ReadFile(folder.Path("f"), 3).value(), "abc");
  EXPECT_THAT(ErrorOf(ReadFile(folder.Path("f"), 2)), HasSubstr("larger than 2 bytes"));
  EXPECT_THAT(ErrorOf(ReadFile(folder.Path("pipe"), 3)), HasSubstr("not a regular file"));
  EXPECT_THAT(ErrorOf(ReadFile(folder.Path(""), 3)), HasSubstr("not a regular file"));
}

class FileWatchTest : public testing::Test {
 protected:
  void SetUp() override {
    folder_.Write("f", "1");
    ASSERT_EQ(watch_.Load(), absl::OkStatus());
    ASSERT_EQ(Poll(watch_, 3), "");
  }

  ScratchFolder folder_;
  std::vector<std::string> loaded_;
  FileWatch watch_{"it", {folder_.Path("f")}, 100, [this](const std::vector<std::string>& texts) {
                     if (texts[0] == "bad") return absl::InvalidArgumentError("no good");
                     loaded_.push_back(texts[0]);
                     return absl::OkStatus();
                   }};
};

TEST_F(FileWatchTest, WaitsUntilAFileStopsChanging) {
  for (const char* text : {"", "22", "222"}) {
    folder_.Write("f", text);
    EXPECT_EQ(Poll(watch_, 1), "");
  }
  EXPECT_THAT(Poll(watch_, 1), EndsWith("reloaded it\n"));
  EXPECT_THAT(loaded_, ElementsAre("1", "222"));
}

TEST_F(FileWatchTest, LogsEachFailureOnce) {
  folder_.Write("f", "bad");
  EXPECT_THAT(Poll(watch_, 2), EndsWith("not reloaded: it: no good\n"));
  folder_.Write("f", "bad");
  EXPECT_EQ(Poll(watch_, 5), "");
  std::filesystem::remove(folder_.Path("f"));
  EXPECT_THAT(Poll(watch_, 2), EndsWith("No such file or directory\n"));
  EXPECT_EQ(Poll(watch_, 5), "");
  folder_.Write("f", "2");
  EXPECT_THAT(Poll(watch_, 2), EndsWith("reloaded it\n"));
  EXPECT_THAT(loaded_, ElementsAre("1", "2"));
}

TEST(TokenSetTest, TakesWholeLinesOnly) {
  const TokenSet tokens = TokenSet::Parse("\xEF\xBB\xBFone\r\n\n#old\n\t two= \nthree").value();
  for (const char* token : {"one", "two=", "three"}) EXPECT_TRUE(tokens.Contains(token)) << token;
  for (const char* token : {"", "on", "onee", "ONE", "one\r", "#old", "two=\nthree"}) {
    EXPECT_FALSE(tokens.Contains(token)) << token;
  }
}

TEST(TokenSetTest, ErrorsQuoteNothing) {
  for (const char* text : {"", "\xEF\xBB\xBF", " \r\n", "# none"}) {
    EXPECT_EQ(ErrorOf(TokenSet::Parse(text)), "the file holds no token");
  }
  for (const char* text : {"a\nBearer b", "a\n\xC3\xA9", "a\nb\rc"}) {
    EXPECT_EQ(ErrorOf(TokenSet::Parse(text)),
              "line 2 is not a token, which is printable ASCII with no space in it");
  }
}

TEST(PatternFileTest, ReadsProtobufJson) {
  const PatternSpec spec =
      ParsePatternFile(
          "\xEF\xBB\xBF"
          R"({"binaryLiterals": ["/w=="], "labels": ["x"], "match_kind": "MATCH_KIND_OVERLAPPING"})")
          .value();
  EXPECT_THAT(spec.literals, ElementsAre("\xFF"));
  EXPECT_THAT(spec.labels, ElementsAre("x"));
  EXPECT_EQ(spec.match_kind, MatchKind::kOverlapping);
}

TEST(PatternFileTest, NamesTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "not JSON"},
      {"{\n\"literals\": [\"a\"", "line 2"},
      {R"({"literals": ["a",]})", "not JSON"},
      {R"({"literals": ["a"]} {})", "not JSON"},
      {R"(["a"])", "must hold an object"},
      {"{\"literals\":" + std::string(100'000, '[') + std::string(100'000, ']') + "}", "deeper"},
      {R"({"literals": ["a"], "literals": ["b"]})", "\"literals\" is given twice"},
      {R"({"literal": ["a"]})", "literal"},
      {R"({"literals": ["a", ""]})", "at index 1"},
      {R"({"literals": ["a"], "labels": ["x", "y"]})", "2 labels"},
      {R"({"literals": ["a"], "match_kind": 9})", "MatchKind"},
      {R"({"name": "other"})", "leave out id and name"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(ErrorOf(ParsePatternFile(text)), HasSubstr(cause));
  }
}

TEST(PatternDirectoryTest, SetOutlivesABriefRemoval) {
  const ScratchFolder folder;
  PatternCacheObserver observer;
  PatternCache cache({}, observer);
  PatternDirectory directory(folder.Path(""), cache);
  folder.Write("a.json", R"({"literals": ["a"]})");
  ASSERT_EQ(directory.Load(), absl::OkStatus());

  std::filesystem::remove(folder.Path("a.json"));
  EXPECT_EQ(Poll(directory, 1), "");
  folder.Write("a.json", "{");
  EXPECT_THAT(Poll(directory, 2), HasSubstr("not reloaded"));
  EXPECT_TRUE(cache.FindNamed("a").ok());

  std::filesystem::remove(folder.Path("a.json"));
  EXPECT_THAT(Poll(directory, 2), EndsWith("removed the pattern set a\n"));
  EXPECT_FALSE(cache.FindNamed("a").ok());
}

TEST(LogTest, MessageStaysOneLine) {
  const std::string message("a\"\\\n\0\x1B\xC3\xA9\xFF", 9);
  EXPECT_EQ(EscapeForLog(message, LogFormat::kText), "a\"\\\\x0a\\x00\\x1b\xC3\xA9\xFF");
  EXPECT_EQ(EscapeForLog(message, LogFormat::kJson), R"("a\"\\\n\u0000\u001b\u00e9\ufffd")");
}

}  // namespace
}  // namespace warpstring
