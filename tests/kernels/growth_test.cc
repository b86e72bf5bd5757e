// Small requests that ask for a lot.

#include <atomic>

#include "kernels/search/search.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

using absl::StatusCode;
using GrowthTest = BackendTest;

OperationPtr CountEach(const std::vector<std::string>& literals) {
  const std::vector<std::string_view> views(literals.begin(), literals.end());
  return MakePipeline({}, MakeLiteralSearch(CompileLiterals(views, MatchKind::kOverlapping).value(),
                                            Report::kPatternCounts));
}

TEST(ExpansionTest, CountsGrowthThatFollowsShrinking) {
  std::vector<StepPtr> steps(25, MakeHexDecode(false));
  steps.insert(steps.end(), 35, MakeHexEncode());
  EXPECT_EQ(MakePipeline(steps, MakeRowsOutput())->expansion(), 1024);
}

// As when shared lines change after CheckGrowth.
TEST(ExpansionTest, RowsStopGrowingAtTheLimit) {
  Budget replies(1000);
  ReplyQuota quota(1000, replies);
  StepQuota step_quota(1000, 1);
  Piece piece = {.input = Input::FromLines("a"), .quota = &quota, .step_quota = &step_quota};
  MakePipeline(std::vector<StepPtr>(40, MakeHexEncode()), MakeRowsOutput())->RunCpu(piece);
  EXPECT_THAT(piece.outcome.status,
              FailsWith(StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
  EXPECT_EQ(ContextOf(piece.outcome.status).index, 9);
}

TEST(ExpansionTest, AbandonedPieceRunsNoFurtherStep) {
  Budget replies(1000);
  ReplyQuota quota(1000, replies);
  const std::atomic<bool> abandoned = true;
  Piece piece = {.input = Input::FromLines("no hex"), .quota = &quota, .abandoned = &abandoned};
  MakePipeline({MakeHexDecode(false)}, MakeRowsOutput())->RunCpu(piece);
  EXPECT_TRUE(piece.outcome.status.ok());
  EXPECT_THAT(piece.outcome.columns, testing::IsEmpty());
}

TEST_P(GrowthTest, LongChainsOfDuplicatesAreCountedWithoutWalkingEach) {
  constexpr int kLongest = 2000;
  constexpr int kDuplicates = 50'000;
  std::vector<std::string> literals(kDuplicates, "a");
  for (int length = 2; length <= kLongest; ++length) literals.emplace_back(length, 'a');
  const RunResult result = RunOnce(CountEach(literals), TestRows{std::string(kLongest, 'a')});
  ASSERT_TRUE(result.status.ok()) << result.status;
  const auto counts = Values<uint64_t>(result.columns[kSearchCounts]);
  ASSERT_EQ(counts.size(), literals.size());
  for (size_t id = 0; id < literals.size(); ++id) {
    ASSERT_EQ(counts[id], kLongest + 1 - literals[id].size());
  }
}

TEST_P(GrowthTest, PartialCountsAreHeldAgainstTheUnsentReplies) {
  constexpr int64_t kCountBytes = 100 * 12;
  Budget replies(kCountBytes + 1);
  ReplyQuota quota(kCountBytes, replies);
  Piece first = {.input = Input::FromLines("a"), .quota = &quota};
  Piece second = {.input = Input::FromLines("a"), .quota = &quota};
  StageTimes times;
  ASSERT_TRUE(backend()
                  .Run(0, *CountEach(std::vector<std::string>(100, "a")), {&first, &second}, times)
                  .ok());
  EXPECT_EQ(replies.used(), kCountBytes);
  EXPECT_THAT(second.outcome.status, FailsWith(StatusCode::kUnavailable, "REPLIES_FULL"));
}

WS_ON_EVERY_BACKEND(GrowthTest);

}  // namespace
}  // namespace warpstring
