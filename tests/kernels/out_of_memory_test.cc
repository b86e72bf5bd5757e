#include "kernels/bits/bit_edit.h"
#include "kernels/bits/bits.h"
#include "kernels/distance/distance.h"
#include "kernels/hash/hash.h"
#include "kernels/hash/min_hash.h"
#include "kernels/regex/regex.h"
#include "kernels/replace/replace.h"
#include "kernels/search/search.h"
#include "kernels/text/text_steps.h"
#include "kernels/text/unicode_steps.h"
#include "kernels/transform/encodings.h"
#include "kernels/transform/transform.h"
#include "server/backend/cpu_backend.h"
#include "server/backend/turns.h"
#include "tests/kernels/harness.h"
#include "tests/support/emulated_backend.h"

namespace warpstring {
namespace {

// Allows one more allocation each time, until the device needs no help, and returns how many runs
// that took. The last request must always give `expected`.
int FailEachAllocation(const Operation& operation, const std::vector<Input>& requests,
                       const Columns& expected) {
  int allowed = 0;
  for (bool fell_back = true; fell_back && !testing::Test::HasFailure(); ++allowed) {
    const RunResult result =
        RunAsOneBatch(*MakeEmulatedBackend(allowed), operation, requests).back();
    EXPECT_TRUE(Gives(result, expected)) << "with " << allowed << " allocations";
    fell_back = result.fell_back;
  }
  return allowed;
}

// Kernel code runs on after a failed allocation, with null buffers and reads of zero.
TEST(OutOfMemoryTest, AnyAllocationMayFail) {
  const std::vector<std::string_view> literals = {"ab", "b", "bab"};
  std::vector<StagePtr> stages = {
      MakeRowsOutput(),
      MakeRowHash(HashAlgorithm::kXxh3, 0).value(),
      MakePolynomialWindows(20, 3, 101).value(),
      MakeRowHash(HashAlgorithm::kCrc32c, 0).value(),
      MakePolynomialWindows(2, 3, 101, {.minimizer_span = 70}).value(),
      MakeDnaWindows(2, 0, {.scaled = 2}).value(),
      MakeMinHash({.hash_count = 4}).value(),
      MakeMinHash({.hash_count = 4, .words = true, .band_size = 2}).value()};
  for (const MatchKind kind : {MatchKind::kLeftmostLongest, MatchKind::kOverlapping}) {
    for (int report = 0; report <= static_cast<int>(Report::kPatternCounts); ++report) {
      stages.push_back(
          MakeLiteralSearch(CompileLiterals(literals, kind).value(), static_cast<Report>(report)));
    }
  }
  const std::vector<std::string_view> regexes = {"aba+", "bba?"};
  for (int report = 0; report <= static_cast<int>(Report::kPatternCounts); ++report) {
    stages.push_back(
        MakeRegexSearch(CompileRegexes(regexes, {}).value(), static_cast<Report>(report)));
  }
  stages.push_back(MakeRegexSearch(CompileRegexes({"a(b)(a+)?"}, {}).value(), Report::kFirstPattern,
                                   PositionUnit::kUtf16, /*groups=*/true));
  Random random(17);
  const TestRows rows = {random.Text(90, "ab"), random.Text(90, "ab")};
  const auto cpu = MakeCpuBackend({});
  for (const StagePtr& stage : stages) {
    const auto operation = MakePipeline(
        {MakeHexEncode(), MakeHexDecode(false), MakeMoveBits(0, 8, 8).value(), MakeAsciiLower()},
        stage);
    for (const auto& form : InEveryForm(rows)) {
      const std::vector<Input> requests(2, form->input);
      const Columns expected = RunAsOneBatch(*cpu, *operation, requests).back().columns;
      EXPECT_GT(FailEachAllocation(*operation, requests, expected), 5);
    }
  }
}

TEST(OutOfMemoryTest, AnyAllocationForASearchOptionMayFail) {
  const auto set = CompileLiterals({"k", "k k"}, {.ignore_case = true, .whole_word = true}).value();
  const std::vector<Input> requests(2, Input::FromLines("é \u212a k\nkk \u212a"));
  for (const Report report : {Report::kMatches, Report::kFirstPattern}) {
    const auto operation = MakePipeline({}, MakeLiteralSearch(set, report, PositionUnit::kUtf16));
    const Columns expected =
        RunAsOneBatch(*MakeCpuBackend({}), *operation, requests).back().columns;
    EXPECT_GT(FailEachAllocation(*operation, requests, expected), 20);
  }
}

TEST(OutOfMemoryTest, AnyAllocationOfAReplaceMayFail) {
  const std::vector<std::string_view> literals = {"ab", "b"};
  const auto set = CompileLiterals(literals, MatchKind::kLeftmostLongest).value();
  const StepPtr step =
      MakeReplace(MakeLiteralMatcher(set), {{"*", ReplacementKind::kMask}, {"bb"}}).value();
  const auto operation = MakePipeline({step, step, MakeHexEncode()}, MakeRowsOutput());
  const std::vector<Input> requests(2, Input::FromLines("abxb\n\nab"));
  EXPECT_GT(FailEachAllocation(*operation, requests, RowsAsColumns({"2a2a7862626262", "", "2a2a"})),
            20);
}

TEST(OutOfMemoryTest, AnyAllocationOfARewriteOrPseudonymMayFail) {
  const auto set = CompileRegexes({"(a)(b)", "<(.*)>"}, {}).value();
  const std::vector<Replacement> with = {{R"(\2\1)", ReplacementKind::kRewrite},
                                         {"#", ReplacementKind::kPseudonym, 1, "Jefe", 4}};
  const auto operation = Transform({MakeReplace(MakeRegexMatcher(set), with).value()});
  const std::vector<Input> requests(2, Input::FromLines("abx\n<what do ya want for nothing?>"));
  int allowed = 0;
  for (bool fell_back = true; fell_back; ++allowed) {
    const RunResult result =
        RunAsOneBatch(*MakeEmulatedBackend(allowed), *operation, requests).back();
    ASSERT_TRUE(Gives(result, RowsAsColumns({"bax", "<#5bdc>"}))) << allowed;
    fell_back = result.fell_back;
  }
  EXPECT_GT(allowed, 20);
}

TEST(OutOfMemoryTest, AnyAllocationOfTheTextStepsAndEncodingsMayFail) {
  const auto operation =
      Transform({MakeTrim(), MakeCollapseWhitespace(), MakeSlice(1, -1), MakeReverse(),
                 MakeBase64Encode(Base64Alphabet::kUrl), MakeReverseComplement(),
                 MakePercentEncode(), MakePercentDecode(false), MakeReverseComplement(),
                 MakeBase64Decode(Base64Alphabet::kUrl, false)});
  const std::vector<Input> requests(2, Input::FromLines(" (a\u00a0 b) \n\n-c-"));
  EXPECT_GT(FailEachAllocation(*operation, requests, RowsAsColumns({"b a", "", "c"})), 20);
}

TEST(OutOfMemoryTest, AnyAllocationOfAUnicodeStepMayFail) {
  const auto operation =
      MakePipeline({MakeUnicodeLower(), MakeNormalize(NormalForm::kNfc)}, MakeRowsOutput());
  const std::vector<Input> requests(
      2, Input::FromLines("\u212aΣ.....\nA\u0301\u0316\u0316\u0316\u0316\u0316"));
  const Columns expected = RowsAsColumns({"kς.....", "\u00e1\u0316\u0316\u0316\u0316\u0316"});
  EXPECT_GT(FailEachAllocation(*operation, requests, expected), 40);
}

TEST(OutOfMemoryTest, AnyAllocationForADistanceMayFail) {
  const std::string lines = "kitten\né" + std::string(200, 'a') + "\n" + std::string(2100, 'b');
  const Input rows = Input::FromLines(lines);
  const Input one = Input::FromLines(std::string_view(lines).substr(7, 150));
  for (const auto& work : {DistanceWork::ForEditDistance(rows, one, {}),
                           DistanceWork::ForNearest(rows, rows, {.top_k = 2}, {})}) {
    const auto operation = MakePipeline({}, work.value().stage());
    const std::vector<Input> requests = {rows};
    const Columns expected = RunAsOneBatch(*MakeCpuBackend({}), *operation, requests)[0].columns;
    EXPECT_GT(FailEachAllocation(*operation, requests, expected), 15);
  }
}

TEST(OutOfMemoryTest, SmallSearchNeedsOnlyItsTable) {
  const std::vector<std::string_view> literals = {"ab"};
  const auto operation =
      MakePipeline({}, MakeLiteralSearch(CompileLiterals(literals, MatchKind::kOverlapping).value(),
                                         Report::kMatches));
  const std::vector<Input> requests = {Input::FromLines("xab\nabab")};
  const Columns expected = RunAsOneBatch(*MakeCpuBackend({}), *operation, requests).back().columns;
  for (const int allowed : {0, 1}) {
    const RunResult result =
        RunAsOneBatch(*MakeEmulatedBackend(allowed, 4096), *operation, requests).back();
    EXPECT_TRUE(Gives(result, expected));
    EXPECT_EQ(result.fell_back, allowed == 0);
  }
}

TEST(BitEditMemoryTest, RunningOutAtAnyAllocationLeavesTheBufferAsItWas) {
  Budget replies(kMaxBufferBytes);
  State state;
  const auto run = [&](const BitScript& script, int64_t allocations) {
    ReplyQuota quota(kMaxBufferBytes, replies);
    Piece piece = {.quota = &quota};
    const BitLimits limits = {1 << 20, 1 << 20, 1 << 20};
    const BitEdit edit(script, PlanBitScript(script, script.open ? 0 : 16'000, limits).value(),
                       state, 2000);
    StageTimes times;
    EXPECT_TRUE(RunTurns(*MakeEmulatedBackend(allocations), 0, {{&edit, &piece}}, times).ok());
    return piece.outcome.status.ok() ? piece.outcome.columns[kBitData]
                                     : absl::StatusCodeToString(piece.outcome.status.code());
  };
  run({.open = BitScript::Open{16'000, 2}, .data = "ab"}, 100);
  const BitOp read = {BitOp::Kind::kRead, 0, 24};
  const BitScript shift = {
      .ops = {{BitOp::Kind::kMove, 0, 15'000, 8}, {BitOp::Kind::kFindOne}, read}};
  int64_t allocations = 0;
  for (; run(shift, allocations) == "UNAVAILABLE"; ++allocations) {
    ASSERT_EQ(run({.ops = {read}}, 100), std::string("ab\0", 3));
  }
  EXPECT_GT(allocations, 0);
  EXPECT_EQ(run({.ops = {read}}, 100), "aab");
}

}  // namespace
}  // namespace warpstring
