#include "kernels/replace/replace.h"

#include <re2/re2.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <utility>

#include "absl/strings/str_join.h"
#include "kernels/bits/bits.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/regex/regex.h"
#include "kernels/search/matcher.h"
#include "kernels/search/search.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

using absl::StatusCode;
using Matches = std::vector<HostMatch>;
using Finder = std::function<Matches(std::string_view row)>;

constexpr ReplacementKind kAsMask = ReplacementKind::kMask;

// Gives the matches of any function on both back ends, so that the step is tested by itself. A row
// that starts with '!' is too hard: the device declines it, and the CPU fails after its matches.
class ScriptedMatcher final : public Matcher {
 public:
  ScriptedMatcher(Finder find, int32_t patterns) : find_(std::move(find)), patterns_(patterns) {}

  std::string Key() const override { return "scripted"; }
  int32_t pattern_count() const override { return patterns_; }
  int64_t expansion() const override { return 7; }

  absl::Status FindCpu(const HostRows& rows, const Piece& piece, int32_t /*groups*/,
                       MatchSink sink) const override {
    for (int32_t row = 0; row < rows.count() && piece.wanted(); ++row) {
      const std::string text(rows.Row(row).begin(), rows.Row(row).end());
      Matches matches = find_(text);
      for (HostMatch& match : matches) match.row = row;
      if (!sink(matches, {})) break;
      if (text.starts_with('!')) return LimitExceeded("hard", {.reason = "HARD", .row = row});
    }
    return absl::OkStatus();
  }

  DeviceMatches FindCuda(DeviceBatch& batch, int32_t /*groups*/) const override {
    Workspace& workspace = batch.workspace();
    const DeviceRows rows = batch.rows();
    const std::vector<uint8_t> data = workspace.Read(rows.data, 0, rows.bytes);
    const std::vector<int32_t> offsets = workspace.Read(rows.offsets, 0, rows.count + 1);
    std::vector<int32_t> columns[3];
    std::vector<uint32_t> ids;
    for (int32_t row = 0; row < rows.count; ++row) {
      const std::string text(data.begin() + offsets[row], data.begin() + offsets[row + 1]);
      if (text.starts_with('!')) {
        const PieceFinder pieces = {batch.piece_rows().data(),
                                    static_cast<int32_t>(batch.pieces().size())};
        batch.pieces()[pieces.PieceOf(row)]->outcome.fallback_reason = "hard";
      }
      for (const HostMatch& match : find_(text)) {
        columns[0].push_back(row);
        columns[1].push_back(match.start);
        columns[2].push_back(match.end);
        ids.push_back(match.id);
      }
    }
    return {workspace.Upload(columns[0]), workspace.Upload(ids), workspace.Upload(columns[1]),
            workspace.Upload(columns[2]), static_cast<int32_t>(ids.size())};
  }

 private:
  Finder find_;
  int32_t patterns_;
};

// Python's len(text.decode(errors="surrogateescape")), from the Unicode standard's table 3-7.
int64_t Characters(std::string_view text) {
  static const RE2 kCharacter(
      R"((?s)[\xC2-\xDF][\x80-\xBF]|(?:\xE0[\xA0-\xBF]|\xED[\x80-\x9F]|[\xE1-\xEC\xEE\xEF][\x80-\xBF]))"
      R"([\x80-\xBF]|(?:\xF0[\x90-\xBF]|\xF4[\x80-\x8F]|[\xF1-\xF3][\x80-\xBF])[\x80-\xBF]{2}|.)",
      RE2::Latin1);
  re2::StringPiece rest(text.data(), text.size());
  int64_t count = 0;
  while (RE2::Consume(&rest, kCharacter)) ++count;
  return count;
}

TestRows NaiveReplace(const TestRows& rows, const Finder& find,
                      const std::vector<Replacement>& replacements) {
  TestRows replaced;
  for (const std::string& row : rows) {
    std::string& out = replaced.emplace_back();
    int32_t done = 0;
    for (const HostMatch& match : find(row)) {
      out += row.substr(done, match.start - done);
      const Replacement& with = replacements[replacements.size() == 1 ? 0 : match.id];
      const std::string matched = row.substr(match.start, match.end - match.start);
      for (int64_t left = with.kind == kAsMask ? Characters(matched) : 1; left > 0; --left)
        out += with.bytes;
      done = match.end;
    }
    out += row.substr(done);
  }
  return replaced;
}

// Parts that are empty, adjacent or long, and split characters. They depend only on the row's size.
Finder AnyParts(int32_t patterns, int32_t longest) {
  return [=](std::string_view row) {
    const auto size = static_cast<int32_t>(row.size());
    std::minstd_rand random(size * 7919 + longest);
    const auto below = [&](int32_t bound) { return static_cast<int32_t>(random() % bound); };
    Matches matches;
    for (int32_t start = below(3); start <= size;) {
      const int32_t end = std::min(start + below(longest + 1), size);
      matches.push_back({0, static_cast<uint32_t>(below(patterns)), start, end});
      start = end + (start == end ? 1 : 0) + below(2) * below(20);
    }
    return matches;
  };
}

Finder Each(char byte) {
  return [byte](std::string_view row) {
    Matches matches;
    for (int32_t at = 0; at < std::ssize(row); ++at) {
      if (row[at] == byte) matches.push_back({0, 0, at, at + 1});
    }
    return matches;
  };
}

StepPtr Replace(const Finder& find, const std::vector<Replacement>& replacements,
                int32_t patterns = 1) {
  return MakeReplace(std::make_shared<ScriptedMatcher>(find, patterns), replacements).value();
}

// The rows as RE2 would leave them.
TestRows GlobalReplace(TestRows rows, const RE2& regex, const std::string& with) {
  for (std::string& row : rows) RE2::GlobalReplace(&row, regex, with);
  return rows;
}

class ReplaceTest : public BackendTest {
 protected:
  // Runs texts of lines as one batch, with a limit on each one's rows between steps.
  std::vector<RunResult> RunLimited(const OperationPtr& operation, const TestRows& requests,
                                    int64_t max_step_bytes,
                                    int64_t piece_weight = kMaxBufferBytes) const {
    Budget replies(kMaxBufferBytes);
    ReplyQuota quota(kMaxBufferBytes, replies);
    std::deque<StepQuota> step_quotas;
    std::deque<std::vector<Piece>> pieces;
    std::vector<Piece*> batch;
    for (const std::string& lines : requests) {
      step_quotas.emplace_back(max_step_bytes, std::ssize(lines));
      pieces.emplace_back();
      for (const Input& part : Input::FromLines(lines).Cut(piece_weight)) {
        pieces.back().push_back(
            {.input = part, .quota = &quota, .step_quota = &step_quotas.back()});
      }
      for (Piece& piece : pieces.back()) batch.push_back(&piece);
    }
    StageTimes times;
    EXPECT_EQ(backend().Run(0, *operation, batch, times), absl::OkStatus());
    std::vector<RunResult> results;
    for (std::vector<Piece>& request : pieces) {
      RunResult& result = results.emplace_back();
      for (Piece& piece : request) {
        if (piece.outcome.fallback_reason != nullptr) {
          result.fell_back = true;
          piece.Reset();
          operation->RunCpu(piece);
        }
        result.status.Update(RebaseRow(piece.outcome.status, result.row_count));
        result.row_count += piece.outcome.row_count;
      }
      if (result.status.ok()) result.columns = operation->Merge(absl::MakeSpan(request));
    }
    return results;
  }
};

TEST(ReplaceStepTest, NeedsOneReplacementOrOneEach) {
  const auto three = std::make_shared<ScriptedMatcher>(Each('a'), 3);
  EXPECT_THAT(MakeReplace(three, {}).status(),
              FailsWith(StatusCode::kInvalidArgument, "MISSING_FIELD"));
  EXPECT_THAT(MakeReplace(three, {{"x"}, {"y"}}).status(),
              FailsWith(StatusCode::kInvalidArgument, "LENGTH_MISMATCH"));
}

TEST(ReplaceStepTest, KeysTellReplacementsApartAndStaySmall) {
  const auto key = [](const std::vector<Replacement>& with) {
    return Transform({Replace(Each('a'), with, 2)})->key();
  };
  EXPECT_EQ(key({{"x"}}), key({{"x"}}));
  EXPECT_NE(key({{"x"}}), key({{"y"}}));
  EXPECT_NE(key({{"x"}}), key({{"x", kAsMask}}));
  EXPECT_NE(key({{"x"}, {""}}), key({{""}, {"x"}}));
  const std::string large(1 << 20, 'x');
  EXPECT_LT(key({{large}}).size(), 100);
  EXPECT_NE(key({{large + "x"}}), key({{large + "y"}}));
}

TEST(ReplaceStepTest, OnlyStepsBeforeItHaveABoundInAdvance) {
  std::vector<StepPtr> steps(8, MakeHexEncode());
  steps[1] = Replace(Each('6'), {{""}});
  const Input input = Input::FromLines("fffff");
  EXPECT_EQ(Transform(steps)->CheckGrowth(input, 10), absl::OkStatus());
  EXPECT_EQ(ContextOf(Transform(steps)->CheckGrowth(input, 9)).index, 0);
  EXPECT_EQ(Transform({steps[0], steps[1]})->expansion(), 2 * 7);
}

TEST(ReplaceStepTest, AbandonedPieceStopsMidway) {
  Budget replies(1000);
  ReplyQuota quota(1000, replies);
  std::atomic<bool> abandoned = false;
  int rows_searched = 0;
  const Finder find = [&](std::string_view row) {
    abandoned = ++rows_searched == 2;
    return Each('a')(row);
  };
  Piece piece = {.input = Input::FromLines("a\na\na\na"), .quota = &quota, .abandoned = &abandoned};
  Transform({Replace(find, {{"b"}}), Replace(find, {{"c"}})})->RunCpu(piece);
  EXPECT_EQ(rows_searched, 2);
  EXPECT_THAT(piece.outcome.columns, testing::IsEmpty());
}

TEST_P(ReplaceTest, KnownAnswers) {
  const Finder whole = [](std::string_view row) {
    return Matches{{0, 0, 0, static_cast<int32_t>(row.size())}};
  };
  const auto expect = [&](const StepPtr& step, const TestRows& rows, const TestRows& expected) {
    ExpectAlways(Transform({step}), rows, RowsAsColumns(expected));
  };
  expect(Replace(whole, {{"x"}}), {}, {});
  expect(Replace(whole, {{"x"}}), {"", "", ""}, {"x", "x", "x"});
  expect(Replace(whole, {{""}}), {"gone", "", "too"}, {"", "", ""});
  expect(Replace(Each('z'), {{"x"}}), {"no", "match"}, {"no", "match"});
  expect(Replace(Each('a'), {{"<>"}}), {"", "banana", "", "b"}, {"", "b<>n<>n<>", "", "b"});
  expect(Replace(whole, {{"•", kAsMask}}), {"aé€😀", "", "\xED\xA0\x80", "\xE2\x82", "\xAC"},
         {"••••", "", "•••", "••", "•"});
  expect(Replace(whole, {{"", kAsMask}}), {"abc"}, {""});
}

TEST_P(ReplaceTest, AgreesWithANaiveReplace) {
  const std::vector<std::string_view> fragments = {"a",
                                                   "plain ASCII for more than a tile",
                                                   "é",
                                                   "€",
                                                   "😀",
                                                   "\x80",
                                                   "\xF0\x9F",
                                                   "\xED\xA0\x80",
                                                   "\xE0\x80\x80",
                                                   "\xF4\x90\x80\x80"};
  Random random(5);
  for (int round = 0; round < 60; ++round) {
    TestRows rows = random.Rows(1500, "a");
    for (std::string& row : rows) {
      std::string text;
      while (text.size() < row.size()) text += fragments[random.Bits() % fragments.size()];
      row = text.substr(0, row.size());
    }
    TestRows texts(round % 3 == 0 ? 1 : 4);
    std::vector<Replacement> replacements;
    for (std::string& text : texts) {
      text = random.Text(random.Between(0, round % 4 == 0 ? 40 : 5));
      replacements.push_back({text, random.Between(0, 1) == 0 ? kAsMask : ReplacementKind::kText});
    }
    const Finder find = AnyParts(4, round % 2 == 0 ? 6 : 400);
    SCOPED_TRACE(round);
    ExpectAlways(
        Transform({Replace(find, replacements, 4), Replace(find, {{"ab"}}, 4)}), rows,
        RowsAsColumns(NaiveReplace(NaiveReplace(rows, find, replacements), find, {{"ab"}})));
  }
}

TEST_P(ReplaceTest, LongMatchHugeReplacementAndManyMatches) {
  Random random(6);
  const std::string huge = random.Text(300'000);
  const std::string many = random.Text(300'000, "ab");
  std::string euros;
  while (euros.size() < 300'000) euros += "€";
  const Finder inner = [](std::string_view row) {
    return Matches{{0, 0, 1, static_cast<int32_t>(row.size()) - 1}};
  };
  EXPECT_TRUE(Gives(RunOnce(Transform({Replace(inner, {{"*", kAsMask}})}), TestRows{euros}),
                    RowsAsColumns({"\xE2" + std::string(100'002, '*') + "\xAC"})));
  EXPECT_TRUE(Gives(RunOnce(Transform({Replace(Each('a'), {{huge}})}), TestRows{"bab", "aa"}),
                    RowsAsColumns({"b" + huge + "b", huge + huge})));
  for (const char* with : {"", "xyz"}) {
    EXPECT_TRUE(Gives(RunOnce(Transform({Replace(Each('a'), {{with}})}), TestRows{many}),
                      RowsAsColumns(GlobalReplace({many}, RE2("a"), with))));
  }
}

TEST_P(ReplaceTest, LiteralsAgreeWithRe2) {
  Random random(7);
  for (int round = 0; round < 30; ++round) {
    TestRows literals(random.Between(1, 6));
    for (std::string& literal : literals) literal = random.Text(random.Between(1, 4), "abc");
    const std::vector<std::string_view> views(literals.begin(), literals.end());
    const auto set = CompileLiterals(views, MatchKind::kLeftmostFirst).value();
    const std::string with = random.Text(random.Between(0, 9), "abxy");
    const TestRows rows = random.Rows(2000, "abcd");
    ExpectAlways(Transform({MakeReplace(MakeLiteralMatcher(set), {{with}}).value()}), rows,
                 RowsAsColumns(GlobalReplace(rows, RE2(absl::StrJoin(literals, "|")), with)));
  }
}

TEST_P(ReplaceTest, RegexesAgreeWithRe2) {
  const std::vector<std::string_view> regexes = {"x*",   R"(\b)", "a+b?", "^",        "$",
                                                 "é|é€", ".b",    "[^a]", R"(\bx\w)", "(?:ab)*?"};
  const std::vector<std::string_view> fragments = {"a", "b", "x", " ", "é", "€", "\xFF", "\xE2"};
  Random random(8);
  for (int round = 0; round < 40; ++round) {
    std::vector<std::string_view> chosen = {regexes[round % regexes.size()]};
    if (round >= 10) chosen.push_back(regexes[random.Bits() % regexes.size()]);
    TestRows rows(12);
    for (std::string& row : rows) {
      for (int64_t left = random.Between(0, 30); left > 0; --left) {
        row += fragments[random.Bits() % fragments.size()];
      }
    }
    const std::string joined = absl::StrJoin(TestRows(chosen.begin(), chosen.end()), "|");
    const MatcherPtr matcher = MakeRegexMatcher(CompileRegexes(chosen, {}).value());
    SCOPED_TRACE(joined);
    ExpectAlways(Transform({MakeReplace(matcher, {{"<->"}}).value()}), rows,
                 RowsAsColumns(GlobalReplace(rows, RE2(joined), "<->")));
  }
}

TEST_P(ReplaceTest, DoublingFailsAloneAtTheLimit) {
  const auto results = RunLimited(Transform(std::vector<StepPtr>(30, Replace(Each('a'), {{"aa"}}))),
                                  {"left\n\nof it", "b\na\nb", "right"}, 4098);
  EXPECT_TRUE(Gives(results[0], RowsAsColumns({"left", "", "of it"})));
  EXPECT_THAT(results[1].status,
              FailsWith(StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
  EXPECT_EQ(ContextOf(results[1].status).index, 12);
  EXPECT_TRUE(Gives(results[2], RowsAsColumns({"right"})));
  EXPECT_FALSE(results[0].fell_back || results[2].fell_back);
}

TEST_P(ReplaceTest, TerabytesAreRefusedBeforeTheyAreAllocated) {
  const std::string mask(1 << 20, '*');
  const Finder tail = [](std::string_view row) {
    return Matches{{0, 0, 1, static_cast<int32_t>(row.size())}};
  };
  const auto results = RunTogether(Transform({Replace(tail, {{mask, kAsMask}})}),
                                   {{std::string(4 << 20, 'a')}, {"a", "b"}});
  EXPECT_THAT(results[0].status,
              FailsWith(StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
  EXPECT_TRUE(Gives(results[1], RowsAsColumns({"a", "b"})));
}

TEST_P(ReplaceTest, LimitIsExactHoweverTheRequestIsCut) {
  std::string lines;
  for (int row = 0; row < 20; ++row) lines += row % 2 == 0 ? "xay\n" : "zz\n";
  const StepPtr grow = Replace(Each('a'), {{"0123456789"}});
  const std::pair<OperationPtr, int64_t> peaks[] = {
      {Transform({grow, Replace(Each('z'), {{""}})}), 140},
      {Transform({grow, MakeHexEncode(), MakeHexDecode(false)}), 280}};
  for (const auto& [operation, peak] : peaks) {
    for (const int64_t piece_weight : {1, 20, 1000}) {
      EXPECT_EQ(RunLimited(operation, {lines}, peak, piece_weight)[0].status, absl::OkStatus());
      EXPECT_THAT(RunLimited(operation, {lines}, peak - 1, piece_weight)[0].status,
                  FailsWith(StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
    }
  }
  // Rows that are over the limit as they come may stay so.
  EXPECT_EQ(RunLimited(Transform({Replace(Each('a'), {{"b"}})}), {lines}, 1)[0].status,
            absl::OkStatus());
}

TEST_P(ReplaceTest, RefusedPieceTakesNoPartInLaterSteps) {
  std::vector<StepPtr> steps(11, MakeHexEncode());
  steps.front() = Replace(Each('a'), {{"bbbbbbbb"}});
  steps.push_back(MakeMoveBits(0, 8, 0).value());
  const auto results = RunLimited(Transform(steps), {"aaaa", "3"}, 1024);
  EXPECT_THAT(results[0].status,
              FailsWith(StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
  EXPECT_EQ(ContextOf(results[0].status).index, 6);
  EXPECT_TRUE(Gives(results[1], RowsAsColumns({std::string(1024, '3')})));
}

TEST_P(ReplaceTest, PieceThatRunsAgainIsCountedOnce) {
  const StepPtr grow = Replace(Each('a'), {{"0123456789"}});
  const auto operation = Transform({grow, MakeAsciiUpper()});
  Budget replies(1000);
  ReplyQuota quota(1000, replies);
  StepQuota step_quota(10, 1);
  Piece piece = {.input = Input::FromLines("a"), .quota = &quota, .step_quota = &step_quota};
  StageTimes times;
  ASSERT_TRUE(backend().Run(0, *operation, {&piece}, times).ok());
  piece.Reset();
  operation->RunCpu(piece);
  EXPECT_EQ(piece.outcome.status, absl::OkStatus());
}

TEST_P(ReplaceTest, ErrorNamesTheLowestBadRowAndItsStep) {
  const auto operation = Transform({Replace(Each('a'), {{"aa"}}), Replace(Each('?'), {{"!"}}),
                                    Replace(Each('b'), {{""}}), MakeHexDecode(false)});
  struct Case {
    const char* lines;
    const char* reason;
    int row;
    int step;
  };
  for (const Case& each : {Case{"!a\na", "HARD", 0, 0}, Case{"a\nab\n!a\n!", "HARD", 2, 0},
                           Case{"00\n!\n", "HARD", 1, 0}, Case{"a\n?b\n!a", "HARD", 1, 2},
                           Case{"a\nxa\n?\n!", "BAD_ENCODING", 1, 3}}) {
    for (const int64_t piece_weight : {1, 1000}) {
      const auto results = RunLimited(operation, {each.lines, "b4b1"}, 1000, piece_weight);
      const ErrorContext context = ContextOf(results[0].status);
      EXPECT_EQ(context.reason, each.reason) << each.lines;
      EXPECT_EQ(context.row, each.row) << each.lines;
      EXPECT_EQ(context.index, each.step) << each.lines;
      EXPECT_TRUE(Gives(results[1], RowsAsColumns({"A"})));
      EXPECT_FALSE(results[1].fell_back);
    }
  }
}

WS_ON_EVERY_BACKEND(ReplaceTest);

}  // namespace
}  // namespace warpstring
