// What one client can and cannot take from another: turns, the queue, unsent replies and lanes.

#include <gmock/gmock.h>

#include <array>
#include <deque>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "server/scheduler/batcher.h"
#include "server/scheduler/queue_room.h"
#include "tests/scheduler/rig.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

// A task's piece is the number of its job, and a batch weighs up to 100.
class TurnsTest : public testing::Test {
 protected:
  int Add(int client, const std::string& key, int64_t weight, int pieces = 1) {
    const int job = static_cast<int>(tickets_.size());
    Batcher::Ticket& ticket = tickets_.emplace_back(nullptr, &clients_[client]);
    for (int i = 0; i < pieces; ++i) batcher_.Add(key, {&ticket, job, weight}, absl::UnixEpoch());
    return job;
  }

  std::vector<int> Take() {
    std::vector<int> jobs;
    for (const Batcher::Task& task : batcher_.TakeReadyBatch(absl::UnixEpoch())) {
      jobs.push_back(task.piece);
    }
    return jobs;
  }

  std::array<Account, 5> clients_;
  std::deque<Batcher::Ticket> tickets_;
  Batcher batcher_{{100, 8, absl::ZeroDuration()}};
};

TEST_F(TurnsTest, ManyKeysEarnNoMoreTurns) {
  for (int key = 0; key < 50; ++key) Add(0, absl::StrCat(key), 100);
  const int modest = Add(1, "other", 100, /*pieces=*/2);
  for (const int job : {0, modest, 1, modest, 2, 3}) EXPECT_THAT(Take(), testing::ElementsAre(job));
}

TEST_F(TurnsTest, ManyJobsEarnNoMoreTurns) {
  for (int job = 0; job < 50; ++job) Add(0, "same", 100);
  const int modest = Add(1, "same", 100, /*pieces=*/2);
  for (const int job : {0, modest, 1, modest, 2, 3}) EXPECT_THAT(Take(), testing::ElementsAre(job));
}

TEST_F(TurnsTest, ClientsShareABatchInTurn) {
  for (const int client : {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2}) Add(client, "same", 1);
  EXPECT_THAT(Take(), testing::ElementsAre(0, 8, 10, 1, 9, 2, 3, 4));
  EXPECT_THAT(Take(), testing::ElementsAre(5, 6, 7));
  EXPECT_TRUE(batcher_.empty());
}

TEST_F(TurnsTest, NoClientWaitsForTwoBatchesOfAnotherAndNoTaskIsLost) {
  struct Pending {
    int client;
    std::string key;
    int64_t weight;
    int pieces;
  };
  std::mt19937 random(7);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  std::map<int, Pending> pending;
  std::array<size_t, 5> waited = {};
  for (int round = 0; round < 5000 || !pending.empty(); ++round) {
    for (int added = round < 5000 ? below(2) : 0; added > 0; --added) {
      const Pending job = {below(2) * below(5), absl::StrCat(below(4)), below(120), 1 + below(4)};
      pending[Add(job.client, job.key, job.weight, job.pieces)] = job;
    }
    if (!pending.empty() && below(10) == 0) {
      const auto gone = std::next(pending.begin(), below(static_cast<int>(pending.size())));
      ASSERT_EQ(std::ssize(batcher_.Remove(tickets_[gone->first], 0)), gone->second.pieces);
      pending.erase(gone);
    }
    const std::vector<int> batch = Take();
    ASSERT_EQ(batch.empty(), pending.empty());
    ASSERT_EQ(std::set(batch.begin(), batch.end()).size(), batch.size());
    std::set<int> passed_over;
    for (const auto& [job, each] : pending) passed_over.insert(each.client);
    std::set<std::string> keys;
    int64_t weight = 0;
    for (const int job : batch) {
      Pending& each = pending.at(job);
      passed_over.erase(each.client);
      keys.insert(each.key);
      weight += each.weight;
      if (--each.pieces == 0) pending.erase(job);
    }
    ASSERT_TRUE(batch.size() <= 1 || (batch.size() <= 8 && weight <= 100 && keys.size() == 1));
    for (int client = 0; client < 5; ++client) {
      waited[client] = passed_over.contains(client) ? waited[client] + 1 : 0;
      ASSERT_LE(waited[client], clients_.size());
    }
  }
  EXPECT_TRUE(batcher_.empty());
}

class QueueRoomTest : public testing::Test {
 protected:
  static constexpr int64_t kUnit = Scheduler::kMinRequestBytes;

  // Returns how many requests of one unit got in.
  int Fill(Account& client) {
    for (int admitted = 0;; ++admitted) {
      absl::StatusOr<Admission> room = room_.Admit(&client, kUnit);
      if (!room.ok()) {
        EXPECT_THAT(room.status(), FailsWith(absl::StatusCode::kUnavailable, "QUEUE_FULL"));
        return admitted;
      }
      held_.push_back(*std::move(room));
    }
  }

  void Free(int requests) { held_.erase(held_.begin(), held_.begin() + requests); }

  FakeClock clock_;
  QueueRoom room_{80 * kUnit, clock_};
  Account greedy_;
  Account modest_;
  std::deque<Admission> held_;
};

TEST_F(QueueRoomTest, LoneClientFillsSevenEighthsAndOneRequestMayFillAll) {
  EXPECT_TRUE(room_.Admit(&greedy_, 80 * kUnit).ok());
  EXPECT_EQ(Fill(greedy_), 70);
  EXPECT_THAT(room_.Admit(&greedy_, 81 * kUnit).status(),
              FailsWith(absl::StatusCode::kResourceExhausted, "REQUEST_TOO_LARGE"));
  EXPECT_EQ(Fill(modest_), 8);
  held_.clear();
  EXPECT_EQ(room_.used() + greedy_.queue.held() + modest_.queue.held(), 0);
}

TEST_F(QueueRoomTest, TwoGreedyClientsEndUpEqual) {
  Fill(greedy_);
  for (int round = 0; round < 500; ++round) {
    Free(1);
    Fill(greedy_);
    Fill(modest_);
  }
  EXPECT_LE(std::abs(greedy_.queue.held() - modest_.queue.held()), 8 * kUnit);
}

TEST_F(QueueRoomTest, RoomIsKeptForALargeRequestsRetryButNotForEver) {
  Fill(greedy_);
  EXPECT_FALSE(room_.Admit(&modest_, 30 * kUnit).ok());
  Free(20);
  EXPECT_EQ(Fill(greedy_), 0);
  EXPECT_TRUE(room_.Admit(&modest_, 30 * kUnit).ok());
  EXPECT_EQ(Fill(greedy_), 20);

  EXPECT_FALSE(room_.Admit(&modest_, 30 * kUnit).ok());
  Free(20);
  clock_.Advance(absl::Seconds(11));
  EXPECT_EQ(Fill(greedy_), 20);
}

TEST_F(QueueRoomTest, ClientThatKeepsBeingRefusedIsToldBeforeItSends) {
  Fill(greedy_);
  EXPECT_TRUE(room_.CheckProspects(greedy_).ok());
  for (int i = 0; i < 3; ++i) Fill(greedy_);
  EXPECT_THAT(room_.CheckProspects(greedy_),
              FailsWith(absl::StatusCode::kUnavailable, "QUEUE_FULL"));
  EXPECT_TRUE(room_.CheckProspects(modest_).ok());
  Free(1);
  EXPECT_TRUE(room_.CheckProspects(greedy_).ok());
}

class FairSchedulerTest : public testing::Test {
 protected:
  FairSchedulerTest() {
    auto cpu = std::make_unique<StagedBackend>(1, 1 << 10);
    cpu_ = cpu.get();
    scheduler_ = std::make_unique<Scheduler>(
        SchedulerOptions{.max_response_bytes = 8000, .max_unsent_bytes = 8000}, std::move(cpu),
        std::vector<std::unique_ptr<Backend>>(), observer_, clock_);
  }

  // Its result has 8 bytes of offsets too.
  std::future<Answer> Send(Account& client, size_t row_bytes) {
    const auto answer = std::make_shared<std::promise<Answer>>();
    scheduler_->Submit(
        {.operation = MakePipeline({MakeAsciiUpper()}, MakeRowsOutput()),
         .input = Input::FromLines(std::string_view(row_).substr(0, row_bytes))},
        [answer](Answer given) { answer->set_value(std::move(given)); }, &client);
    return answer->get_future();
  }

  const std::string row_ = std::string(8000, 'a');
  Account greedy_;
  Account modest_;
  FakeClock clock_;
  RecordingObserver observer_;
  StagedBackend* cpu_;
  std::unique_ptr<Scheduler> scheduler_;
};

TEST_F(FairSchedulerTest, RepliesThatOneClientDoesNotReadLeaveRoomForAnother) {
  cpu_->Hold(true);  // So that all are accepted before any has a result.
  std::vector<std::future<Answer>> sent(100);
  for (std::future<Answer>& each : sent) each = Send(greedy_, 92);
  cpu_->Hold(false);
  std::vector<Answer> unread;
  for (std::future<Answer>& each : sent) {
    Answer answer = each.get();
    if (answer.status.ok()) {
      unread.push_back(std::move(answer));
    } else {
      EXPECT_THAT(answer.status, FailsWith(absl::StatusCode::kUnavailable, "REPLIES_FULL"));
    }
  }
  EXPECT_THAT(unread.size(), testing::AllOf(testing::Ge(55), testing::Le(72)));
  EXPECT_TRUE(Send(modest_, 500).get().status.ok());
  unread.clear();
  EXPECT_EQ(greedy_.unsent.held() + modest_.unsent.held(), 0);
  EXPECT_TRUE(Send(greedy_, 7900).get().status.ok());
}

TEST_F(FairSchedulerTest, SpareLaneServesOthersWhileOneClientHoldsEveryLane) {
  auto owned = std::make_unique<StagedBackend>(1, 1 << 10);
  StagedBackend& spare = *owned;
  scheduler_->AddSpareLane(std::move(owned));
  cpu_->Hold(true);
  std::future<Answer> running = Send(greedy_, 10);
  cpu_->AwaitBatches(1);
  std::future<Answer> queued = Send(greedy_, 10);
  Account heavy;
  std::future<Answer> long_row = Send(heavy, 2000);
  clock_.Advance(absl::Seconds(1));
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(Send(modest_, 2).get().columns[kTransformData], "AA");
  }
  EXPECT_EQ(spare.batches(), 3);
  cpu_->Hold(false);
  for (auto* each : {&running, &queued, &long_row}) EXPECT_TRUE(each->get().status.ok());
  scheduler_.reset();
}

}  // namespace
}  // namespace warpstring
