#include "server/scheduler/batcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"

namespace warpstring {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr absl::Time kStart = absl::UnixEpoch();

// Each task as "job.piece".
std::vector<std::string> Take(Batcher& batcher, absl::Time now = kStart) {
  std::vector<std::string> names;
  for (const Batcher::Task& task : batcher.TakeReadyBatch(now)) {
    names.push_back(absl::StrCat(task.job, ".", task.piece));
  }
  return names;
}

TEST(BatcherTest, GathersOnlyEqualKeys) {
  Batcher batcher(100, absl::ZeroDuration());
  batcher.Add("a", {1, 0, 10}, kStart);
  batcher.Add("b", {2, 0, 10}, kStart);
  batcher.Add("a", {3, 0, 10}, kStart);
  EXPECT_THAT(Take(batcher), ElementsAre("1.0", "3.0"));
  EXPECT_THAT(Take(batcher), ElementsAre("2.0"));
  EXPECT_TRUE(batcher.empty());
  EXPECT_EQ(batcher.NextReadyTime(), absl::InfiniteFuture());
}

TEST(BatcherTest, StopsAtTheWeightButTakesAHeavierPieceAlone) {
  Batcher batcher(100, absl::ZeroDuration());
  uint64_t job = 0;
  for (const int64_t weight : {60, 40, 1, 500, 1}) batcher.Add("a", {++job, 0, weight}, kStart);
  EXPECT_THAT(Take(batcher), ElementsAre("1.0", "2.0"));
  EXPECT_THAT(Take(batcher), ElementsAre("3.0"));
  EXPECT_THAT(Take(batcher), ElementsAre("4.0"));
  EXPECT_THAT(Take(batcher), ElementsAre("5.0"));
}

TEST(BatcherTest, WeightlessPiecesFillABatchToo) {
  Batcher batcher(100, absl::Seconds(1));
  for (uint64_t job = 0; job <= Batcher::kMaxBatchPieces; ++job)
    batcher.Add("a", {job, 0, 0}, kStart);
  EXPECT_EQ(Take(batcher).size(), Batcher::kMaxBatchPieces);
}

TEST(BatcherTest, SmallJobsGetInBetweenTheLargeOnesPieces) {
  Batcher batcher(100, absl::ZeroDuration());
  for (int piece = 0; piece < 3; ++piece) batcher.Add("a", {1, piece, 100}, kStart);
  batcher.Add("a", {2, 0, 1}, kStart);
  batcher.Add("b", {3, 0, 1}, kStart);
  for (const char* expected : {"1.0", "3.0", "2.0", "1.1", "1.2"}) {
    EXPECT_THAT(Take(batcher), ElementsAre(expected));
  }
}

TEST(BatcherTest, PartialBatchWaitsForExactlyTheDelay) {
  const absl::Duration delay = absl::Microseconds(200);
  Batcher batcher(100, delay);
  batcher.Add("a", {1, 0, 10}, kStart);
  batcher.Add("a", {2, 0, 10}, kStart + delay / 2);
  batcher.Add("full", {3, 0, 100}, kStart + delay / 2);
  EXPECT_THAT(Take(batcher, kStart + delay / 2), ElementsAre("3.0"));
  EXPECT_EQ(batcher.NextReadyTime(), kStart + delay);
  EXPECT_THAT(Take(batcher, kStart + delay - absl::Nanoseconds(1)), IsEmpty());
  EXPECT_THAT(Take(batcher, kStart + delay), ElementsAre("1.0", "2.0"));
}

TEST(BatcherTest, RemovedPiecesNoLongerCount) {
  Batcher batcher(100, absl::Seconds(1));
  for (int piece = 0; piece < 4; ++piece) batcher.Add("a", {1, piece, 30}, kStart);
  batcher.Add("b", {2, 0, 1}, kStart);
  EXPECT_EQ(batcher.Remove(1, 2), 2);
  EXPECT_EQ(batcher.Remove(2, 0), 1);
  EXPECT_EQ(batcher.Remove(2, 0), 0);
  EXPECT_THAT(Take(batcher), IsEmpty());
  EXPECT_EQ(batcher.TakeAll().size(), 2);
  EXPECT_TRUE(batcher.empty());
}

}  // namespace
}  // namespace warpstring
