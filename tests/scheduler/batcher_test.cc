#include "server/scheduler/batcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <memory>

#include "absl/strings/str_cat.h"

namespace warpstring {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr absl::Time kStart = absl::UnixEpoch();

// A batcher whose jobs are numbers.
class Queue {
 public:
  explicit Queue(absl::Duration delay = absl::ZeroDuration()) : batcher_({100, 8, delay}) {}

  Batcher* operator->() { return &batcher_; }

  Batcher::Ticket& Ticket(int job) {
    std::unique_ptr<Batcher::Ticket>& ticket = tickets_[job];
    if (ticket == nullptr) ticket = std::make_unique<Batcher::Ticket>(nullptr);
    jobs_[ticket.get()] = job;
    return *ticket;
  }

  void Add(std::string_view key, int job, int piece, int64_t weight, absl::Time now = kStart) {
    batcher_.Add(key, {&Ticket(job), piece, weight}, now);
  }

  // Each task as "job.piece".
  std::vector<std::string> Take(absl::Time now = kStart) {
    std::vector<std::string> names;
    for (const Batcher::Task& task : batcher_.TakeReadyBatch(now)) {
      names.push_back(absl::StrCat(jobs_[task.ticket], ".", task.piece));
    }
    return names;
  }

 private:
  Batcher batcher_;
  std::map<int, std::unique_ptr<Batcher::Ticket>> tickets_;
  std::map<Batcher::Ticket*, int> jobs_;
};

TEST(BatcherTest, GathersOnlyEqualKeys) {
  Queue queue;
  queue.Add("a", 1, 0, 10);
  queue.Add("b", 2, 0, 10);
  queue.Add("a", 3, 0, 10);
  EXPECT_THAT(queue.Take(), ElementsAre("1.0", "3.0"));
  EXPECT_THAT(queue.Take(), ElementsAre("2.0"));
  EXPECT_TRUE(queue->empty());
  EXPECT_EQ(queue->NextReadyTime(), absl::InfiniteFuture());
}

TEST(BatcherTest, AJobWithATurnWeightGivesSeveralPiecesWhileTheBatchHasRoom) {
  Queue queue;
  queue.Ticket(1).set_turn_weight(30);
  for (int piece = 0; piece < 6; ++piece) queue.Add("a", 1, piece, 10);
  queue.Add("a", 2, 0, 70);
  queue.Add("a", 2, 1, 5);
  queue.Add("a", 3, 0, 80);
  EXPECT_THAT(queue.Take(), ElementsAre("1.0", "1.1", "1.2", "2.0"));
  EXPECT_THAT(queue.Take(), ElementsAre("3.0", "1.3", "1.4"));
  EXPECT_THAT(queue.Take(), ElementsAre("2.1", "1.5"));
  EXPECT_TRUE(queue->empty());

  for (int piece = 0; piece < 9; ++piece) queue.Add("a", 1, piece, 1);
  EXPECT_EQ(queue.Take().size(), 8);
}

TEST(BatcherTest, StopsAtTheWeightButTakesAHeavierPieceAlone) {
  Queue queue;
  int job = 0;
  for (const int64_t weight : {60, 40, 1, 500, 1}) queue.Add("a", ++job, 0, weight);
  EXPECT_THAT(queue.Take(), ElementsAre("1.0", "2.0"));
  EXPECT_THAT(queue.Take(), ElementsAre("3.0"));
  EXPECT_THAT(queue.Take(), ElementsAre("4.0"));
  EXPECT_THAT(queue.Take(), ElementsAre("5.0"));
}

TEST(BatcherTest, WeightlessPiecesFillABatchToo) {
  Queue queue(absl::Seconds(1));
  for (int job = 0; job <= 8; ++job) queue.Add("a", job, 0, 0);
  EXPECT_EQ(queue.Take().size(), 8);
}

TEST(BatcherTest, SmallJobsGetInBetweenTheLargeOnesPieces) {
  Queue queue;
  for (int piece = 0; piece < 3; ++piece) queue.Add("a", 1, piece, 100);
  queue.Add("a", 2, 0, 1);
  queue.Add("b", 3, 0, 1);
  for (const char* expected : {"1.0", "3.0", "2.0", "1.1", "1.2"}) {
    EXPECT_THAT(queue.Take(), ElementsAre(expected));
  }
}

TEST(BatcherTest, PartialBatchWaitsForExactlyTheDelay) {
  const absl::Duration delay = absl::Microseconds(200);
  Queue queue(delay);
  queue.Add("a", 1, 0, 10);
  queue.Add("a", 2, 0, 10, kStart + delay / 2);
  queue.Add("full", 3, 0, 100, kStart + delay / 2);
  EXPECT_THAT(queue.Take(kStart + delay / 2), ElementsAre("3.0"));
  EXPECT_EQ(queue->NextReadyTime(), kStart + delay);
  EXPECT_THAT(queue.Take(kStart + delay - absl::Nanoseconds(1)), IsEmpty());
  EXPECT_THAT(queue.Take(kStart + delay), ElementsAre("1.0", "2.0"));
}

TEST(BatcherTest, RemovedPiecesNoLongerCount) {
  Queue queue(absl::Seconds(1));
  for (int piece = 0; piece < 4; ++piece) queue.Add("a", 1, piece, 30);
  queue.Add("b", 2, 0, 1);
  EXPECT_EQ(queue->Remove(queue.Ticket(1), 2).size(), 2);
  EXPECT_EQ(queue->Remove(queue.Ticket(2), 0).size(), 1);
  EXPECT_EQ(queue->Remove(queue.Ticket(2), 0).size(), 0);
  EXPECT_THAT(queue.Take(), IsEmpty());
  EXPECT_EQ(queue->TakeAll().size(), 2);
  EXPECT_TRUE(queue->empty());
}

TEST(BatcherTest, PiecesOfOneJobGoToDifferentLanes) {
  Queue queue;
  for (const int job : {1, 1, 2}) queue.Add("a", job, 0, 10);
  EXPECT_THAT(queue.Take(), ElementsAre("1.0", "2.0"));
  EXPECT_THAT(queue.Take(), ElementsAre("1.0"));
}

TEST(BatcherTest, IsBehindWhenABatchIsFullOrHasWaited) {
  const absl::Duration patience = absl::Seconds(1);
  Queue queue;
  EXPECT_FALSE(queue->IsBehind(kStart + patience, patience));
  queue.Add("a", 1, 0, 60);
  EXPECT_FALSE(queue->IsBehind(kStart + patience / 2, patience));
  EXPECT_TRUE(queue->IsBehind(kStart + patience, patience));
  queue.Add("a", 2, 0, 60);
  EXPECT_TRUE(queue->IsBehind(kStart, patience));
}

}  // namespace
}  // namespace warpstring
