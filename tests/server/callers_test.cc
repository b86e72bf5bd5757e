// The limits on open calls, and on requests that are still arriving.

#include "server/rpc/callers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <list>
#include <memory>
#include <random>

#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

class CallersTest : public testing::Test, public Clock {
 protected:
  absl::Time Now() const override { return now_; }

  absl::Status Open(uint64_t client, CallKind kind,
                    absl::Duration timeout = absl::InfiniteDuration()) {
    auto pass = callers_.Enter(client, client, [this] { return anchor_; }, kind, timeout);
    if (!pass.ok()) return pass.status();
    open_.push_back(*std::move(pass));
    return absl::OkStatus();
  }

  int Fill(uint64_t client, CallKind kind, absl::Duration timeout = absl::InfiniteDuration()) {
    int opened = 0;
    while (Open(client, kind, timeout).ok()) ++opened;
    return opened;
  }

  absl::Time now_;
  const std::shared_ptr<int> anchor_ = std::make_shared<int>();
  Callers callers_{{.max_calls = 800, .max_streams = 16}, 1 << 20, *this};
  std::list<Callers::Pass> open_;
};

TEST_F(CallersTest, OneClientCannotOpenAllCallsOrStreams) {
  EXPECT_EQ(Fill(1, CallKind::kUnary), 700);
  EXPECT_THAT(Open(1, CallKind::kUnary),
              FailsWith(absl::StatusCode::kUnavailable, "TOO_MANY_CALLS"));
  EXPECT_EQ(Fill(1, CallKind::kStream), 14);
  EXPECT_EQ(Fill(2, CallKind::kStream) + Fill(3, CallKind::kStream), 2);
  EXPECT_THAT(Open(4, CallKind::kStream),
              FailsWith(absl::StatusCode::kUnavailable, "TOO_MANY_STREAMS"));
  EXPECT_TRUE(Open(2, CallKind::kUnary).ok());
  open_.clear();
  EXPECT_EQ(callers_.open(CallKind::kUnary) + callers_.open(CallKind::kStream), 0);
}

TEST_F(CallersTest, ForgetsOnlyClientsThatHaveLongBeenIdle) {
  ASSERT_TRUE(Open(1, CallKind::kUnary).ok() && Open(2, CallKind::kStream).ok());
  open_.pop_front();
  callers_.Review();
  EXPECT_EQ(callers_.clients(), 2);
  now_ += absl::Minutes(1);
  callers_.Review();
  EXPECT_EQ(callers_.clients(), 1);
  EXPECT_EQ(anchor_.use_count(), 2);
}

TEST_F(CallersTest, LateCallsCapOnlyThoseOfTheSameClientAndTimeout) {
  const absl::Duration timeout = absl::Seconds(1);
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(Open(1, CallKind::kUnary, timeout).ok());
  now_ += timeout;
  open_.clear();
  EXPECT_EQ(Fill(1, CallKind::kUnary, timeout), DeadlineCaps::kLeastCap);
  EXPECT_THAT(Open(1, CallKind::kUnary, timeout),
              FailsWith(absl::StatusCode::kUnavailable, "DEADLINES_MISSED"));
  for (Callers::Pass& pass : open_) pass.MarkServed();
  open_.clear();
  EXPECT_EQ(Fill(1, CallKind::kUnary, timeout), 2 * DeadlineCaps::kLeastCap);
  EXPECT_TRUE(Open(1, CallKind::kUnary, 10 * timeout).ok());
  EXPECT_TRUE(Open(1, CallKind::kUnary).ok());
  EXPECT_TRUE(Open(2, CallKind::kUnary, timeout).ok());
}

// A server that takes 10 ms for a call, in order, and drops those that expire. One comes each ms.
TEST(DeadlineCapsTest, ServerKeepsFinishingCallsAtTenTimesItsCapacity) {
  constexpr int kTimeout = 1000;
  const absl::Duration timeout = absl::Milliseconds(kTimeout);
  DeadlineCaps caps;
  std::deque<int> arrivals;
  int progress = 0;
  int served = 0;
  for (int now = 0; now < 60'000; ++now) {
    if (caps.TryEnter(timeout)) arrivals.push_back(now);
    const bool done = ++progress == 10;
    if (!done && now - arrivals.front() < kTimeout) continue;
    caps.Leave(timeout, absl::Milliseconds(now - arrivals.front()), done);
    arrivals.pop_front();
    progress = 0;
    served += done ? 1 : 0;
  }
  EXPECT_GE(served, 5800);
}

class UploadsTest : public testing::Test {
 protected:
  static constexpr int64_t kMost = 16 << 20;  // An unknown request counts as half of it.

  struct Request final : Uploads::Upload {
    using Upload::Upload;
    void OnTurn() override { ++turns; }
    void OnOverdue() override { ++overdue; }
    void OnNoRoom() override { ++refusals; }
    void OnShed() override { ++shed; }

    int turns = 0;
    int overdue = 0;
    int refusals = 0;
    int shed = 0;
  };

  Request& Add(int sender, uint64_t connection = 0) {
    Request& request = requests_.emplace_back(senders_[sender], connection);
    uploads_.Add(request);
    return request;
  }

  // Returns how many have their turn at once.
  int AddMany(int sender, int count) {
    int turns = 0;
    for (int i = 0; i < count; ++i) turns += Add(sender).turns;
    return turns;
  }

  void ReviewAfter(absl::Duration time) {
    uploads_.Review(now_);
    uploads_.Review(now_ += time);
  }

  absl::Time now_;
  std::array<Uploads::Sender, 20> senders_;
  std::deque<Request> requests_;
  Uploads uploads_{8 * kMost, kMost, absl::Minutes(1)};
};

TEST_F(UploadsTest, LargeRequestsArriveAFewAtATime) {
  EXPECT_EQ(AddMany(0, 10), 4);
  EXPECT_TRUE(uploads_.Withdraw(requests_[4]));
  EXPECT_FALSE(uploads_.Withdraw(requests_[0]));
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(uploads_.Arrive(requests_[i], kMost));
  EXPECT_EQ(requests_[4].turns, 0);
  EXPECT_EQ(requests_[5].turns + requests_[6].turns, 2);
  EXPECT_EQ(requests_[7].turns, 0);
}

TEST_F(UploadsTest, OnlyAFewWaitOnceTheyAreKnownToBeLarge) {
  const auto refused = [this] { return std::ranges::count(requests_, 1, &Request::refusals); };
  AddMany(0, 100);
  AddMany(1, 100);
  ASSERT_TRUE(uploads_.Arrive(requests_[100], 100));
  EXPECT_EQ(refused(), 0);
  // Of 96, nine of 4 MiB fit in seven eighths of a third of the capacity.
  ASSERT_TRUE(uploads_.Arrive(requests_[0], kMost));
  EXPECT_EQ(refused(), 87);
  EXPECT_EQ(requests_[12].refusals, 0);
  EXPECT_FALSE(uploads_.Withdraw(requests_[13]));
  AddMany(0, 10);
  EXPECT_GE(refused(), 96);
  EXPECT_EQ(Add(2).turns, 1);
}

TEST_F(UploadsTest, SmallRequestsNeverWait) {
  for (int i = 0; i < 50; ++i) ASSERT_TRUE(uploads_.Arrive(Add(0), 100));
  for (int sender = 1; sender < 20; ++sender) AddMany(sender, 10);
  EXPECT_EQ(AddMany(0, 1000), 1000);
}

TEST_F(UploadsTest, StalledClientsLeaveRoomAndSoonHoldUpOnlyThemselves) {
  for (int sender = 0; sender <= 10; ++sender) ASSERT_TRUE(uploads_.Arrive(Add(sender), kMost / 2));
  requests_.clear();
  for (int sender = 0; sender < 10; ++sender) EXPECT_GE(AddMany(sender, 5), 1);
  const Request& late = Add(10);
  EXPECT_EQ(late.turns, 0);
  ReviewAfter(absl::Seconds(1));
  EXPECT_EQ(late.turns, 1);
  EXPECT_EQ(requests_[4].turns, 0);

  ReviewAfter(absl::Minutes(1));
  EXPECT_EQ(requests_[0].overdue, 1);
  EXPECT_FALSE(uploads_.Arrive(requests_[0], 1));
  EXPECT_EQ(requests_[4].turns, 1);
}

TEST_F(UploadsTest, NewClientsThatStallHoldUpNobody) {
  ASSERT_TRUE(uploads_.Arrive(Add(0), kMost));
  for (int sender = 1; sender < 20; ++sender) EXPECT_EQ(AddMany(sender, 10), 4);
  EXPECT_EQ(AddMany(0, 10), 2);
}

TEST_F(UploadsTest, ShedsTheNewerUploadsOfOneConnection) {
  const auto shed = [this] {
    std::string marks;
    for (const Request& request : requests_) marks += std::to_string(request.shed);
    return marks;
  };
  for (int i = 0; i < 8; ++i) Add(0, 1 + i % 2);
  ASSERT_TRUE(uploads_.Keep(requests_[0]));
  EXPECT_TRUE(uploads_.Shed(1, /*all=*/false));
  EXPECT_EQ(shed(), "00001010");
  EXPECT_TRUE(uploads_.Shed(1, /*all=*/true));
  EXPECT_EQ(shed(), "00101010");
  EXPECT_FALSE(uploads_.Shed(3, /*all=*/true));
  EXPECT_FALSE(uploads_.Withdraw(requests_[4]));
  EXPECT_FALSE(uploads_.Keep(requests_[2]));
  EXPECT_FALSE(uploads_.Arrive(requests_[2], 1));
  EXPECT_TRUE(uploads_.Arrive(requests_[0], 1));
  EXPECT_EQ(requests_[5].turns, 1);
}

TEST_F(UploadsTest, EveryUploadGetsOneTurnOrRefusalUnlessItIsWithdrawn) {
  std::mt19937 random(3);
  std::vector<Request*> open;
  for (int round = 0; round < 20'000 || !open.empty(); ++round) {
    ASSERT_LT(round, 1'000'000);
    if (round < 20'000 && open.size() < 60) open.push_back(&Add(static_cast<int>(random() % 20)));
    const auto request = open.begin() + static_cast<int>(random() % open.size());
    ASSERT_LE((*request)->turns + (*request)->refusals, 1);
    const auto bytes = static_cast<int64_t>(random() % kMost >> random() % 20);
    if ((*request)->turns == 1) {
      ASSERT_TRUE(uploads_.Arrive(**request, bytes));
    } else if ((*request)->refusals == 1) {
      ASSERT_FALSE(uploads_.Withdraw(**request));
    } else if (round < 20'000 && random() % 8 == 0) {
      ASSERT_TRUE(uploads_.Withdraw(**request));
    } else {
      continue;
    }
    open.erase(request);
  }
}

}  // namespace
}  // namespace warpstring
