// The limit on connections, and who pays when they hold too much.

#include "server/net/connections.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <list>
#include <random>
#include <string>

#include "server/net/shedder.h"

namespace warpstring {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class ConnectionsTest : public testing::Test {
 protected:
  static constexpr int64_t kUnit = 1 << 20;  // The limit is 800, and the mark 600.

  struct Link final : Connection::Socket {
    void Resume() override { ++resumed; }
    void Close() override { closed = true; }
    void Hold(int64_t units) { charges.emplace_back(connection, units * kUnit); }

    std::shared_ptr<Connection> connection;
    std::list<Connection::Charge> charges;
    std::string steps;  // Capitals for all calls, small letters for half.
    bool frees = true;  // Whether a step has any effect.
    int resumed = 0;
    bool closed = false;
  };

  Link& Connect(std::optional<uint64_t> client, int64_t units = 0) {
    Link& link = *links_.emplace_back(std::make_shared<Link>());
    link.connection = connections_.Add(links_.back());
    if (client) {
      EXPECT_TRUE(connections_.Claim(*link.connection, *client));
    }
    if (units > 0) link.Hold(units);
    return link;
  }

  bool EndCalls(uint64_t id, Shedder::Step step) {
    Link& link = *links_[id - 1];
    link.steps += (step.streams ? "sS" : "uU")[step.all ? 1 : 0];
    if (link.frees) link.charges.clear();
    return true;
  }

  void Pass(absl::Duration time) {
    for (const absl::Time end = now_ + time; now_ < end; now_ += absl::Milliseconds(10)) {
      shedder_.Act(now_);
    }
  }

  // The numbers of the links that have had calls ended, from 0.
  std::vector<int> Shed() const {
    std::vector<int> shed;
    for (int i = 0; i < std::ssize(links_); ++i) {
      if (!links_[i]->steps.empty()) shed.push_back(i);
    }
    return shed;
  }

  absl::Time now_;
  Connections connections_{64, 800 * kUnit};
  std::deque<std::shared_ptr<Link>> links_;
  Shedder shedder_{connections_, 100 * kUnit,
                   [this](uint64_t id, Shedder::Step step) { return EndCalls(id, step); }};
};

TEST_F(ConnectionsTest, OneClientGetsSevenEighthsAndStrangersMakeRoom) {
  for (int i = 0; i < 56; ++i) Connect(1);
  const Link& refused = Connect(std::nullopt);
  EXPECT_FALSE(connections_.Claim(*refused.connection, 1));
  for (int i = 0; i < 7; ++i) Connect(std::nullopt);
  EXPECT_FALSE(refused.closed);

  Connect(2);
  EXPECT_TRUE(refused.closed);
  EXPECT_EQ(connections_.Find(refused.connection->id()), nullptr);
  connections_.Remove(*refused.connection);
  for (int client = 3; client < 10; ++client) Connect(client);
  EXPECT_EQ(Connect(std::nullopt).connection, nullptr);
  EXPECT_EQ(connections_.count(), 64);

  for (int i = 0; i < 56; ++i) {
    EXPECT_FALSE(links_[i]->closed);
    connections_.Remove(*links_[i]->connection);
  }
  for (int i = 0; i < 49; ++i) Connect(1);
  EXPECT_FALSE(connections_.Claim(*Connect(std::nullopt).connection, 1));
}

TEST_F(ConnectionsTest, NothingIsShedUpToTheMark) {
  Connect(1, 600);
  Pass(absl::Seconds(10));
  EXPECT_THAT(Shed(), IsEmpty());
  EXPECT_FALSE(shedder_.Act(now_));
}

TEST_F(ConnectionsTest, AGreedyClientPaysHoweverItSpreadsItsBytes) {
  for (const std::optional<uint64_t> greedy : {std::optional<uint64_t>(1), {}}) {
    const Link& slow = Connect(2, 100);
    Pass(absl::Seconds(3));
    for (int i = 0; i < 27; ++i) Connect(greedy, 20);
    Pass(absl::Milliseconds(100));
    EXPECT_EQ(slow.steps, "");
    EXPECT_EQ(Shed().size(), 2);
    for (const auto& link : links_) {
      link->charges.clear();
      link->steps.clear();
    }
  }
}

TEST_F(ConnectionsTest, StalledConnectionsGoBeforeALargerOneThatMoves) {
  Connect(100, 1);
  for (int client = 0; client < 30; ++client) Connect(client, client == 7 ? 30 : 18);
  Pass(absl::Seconds(3));
  Connect(101, 70);
  Pass(absl::Milliseconds(100));
  EXPECT_THAT(Shed(), ElementsAre(8));
}

TEST_F(ConnectionsTest, OnlyWhatIsKeptIsProgressAndTheLeastOfItGoesFirst) {
  Link& slow = Connect(100, 150);
  for (int client = 0; client < 18; ++client) Connect(client, client == 7 ? 30 : 24);
  for (int second = 0; second < 4; ++second) {
    Pass(absl::Seconds(1));
    for (const auto& link : links_) {
      link->Hold(5);
      if (link.get() == &slow) link->charges.emplace_front(link->connection, kUnit);
      link->charges.pop_back();
    }
  }
  Connect(101, 20);
  Pass(absl::Milliseconds(100));
  EXPECT_THAT(Shed(), ElementsAre(8));
}

TEST_F(ConnectionsTest, SmallOnesThatTrickleGoBeforeLargeOnesThatRun) {
  Link& watcher = Connect(100);
  watcher.charges.emplace_back(watcher.connection, 32 << 10);
  for (int i = 0; i < 30; ++i) Connect(0, 4);
  for (int second = 0; second < 4; ++second) {
    Pass(absl::Seconds(1));
    for (int i = 1; i <= 30; ++i) links_[i]->charges.emplace_back(links_[i]->connection, kUnit / 8);
  }
  for (int client = 1; client <= 5; ++client) Connect(client, 100);
  Pass(absl::Milliseconds(100));
  EXPECT_THAT(Shed(), testing::AllOf(testing::SizeIs(8), testing::Each(testing::AllOf(
                                                             testing::Gt(0), testing::Le(30)))));
}

TEST_F(ConnectionsTest, OnASlowNetworkTheLeadersAreLeftToFinish) {
  for (const int units : {96, 95, 94, 50, 93, 92, 70}) Connect(units, units);
  for (int second = 0; second < 2; ++second) {
    Pass(absl::Seconds(2));
    for (const auto& link : links_) link->Hold(1);
  }
  Pass(absl::Milliseconds(100));
  EXPECT_THAT(Shed(), ElementsAre(3));
}

TEST_F(ConnectionsTest, SheddingStopsWhenOthersHaveMadeRoom) {
  Link& first = Connect(1, 420);
  first.frees = false;
  Link& second = Connect(2, 190);
  Pass(absl::Milliseconds(50));
  second.charges.clear();
  Pass(absl::Seconds(5));
  EXPECT_EQ(first.steps, "u");
  EXPECT_FALSE(first.closed);
}

TEST_F(ConnectionsTest, WhenAllMoveTheLeadersAndTheSmallAreLeftAlone) {
  for (const int units : {5, 100, 99, 98, 80, 97, 96, 30}) Connect(units, units);
  Pass(absl::Milliseconds(100));
  EXPECT_THAT(Shed(), ElementsAre(4));
}

TEST_F(ConnectionsTest, SoAreTheLeadersOfAGreedyClient) {
  for (const int units : {5, 100, 99, 98, 80, 97, 96, 30}) Connect(1, units);
  Pass(absl::Milliseconds(100));
  EXPECT_THAT(Shed(), ElementsAre(4));
}

TEST_F(ConnectionsTest, ClientsThatSpreadTheirBytesGoBeforeOneThatHoldsLess) {
  Connect(9, 60);
  for (int i = 0; i < 30; ++i) Connect(i % 3, 19);
  Pass(absl::Milliseconds(100));
  EXPECT_THAT(Shed(), ElementsAre(testing::Gt(0), testing::Gt(0)));
}

TEST_F(ConnectionsTest, EndsEverMoreCallsAndThenTheConnectionWhateverElseItFrees) {
  const Link& bystander = Connect(1, 50);
  Link& stuck = Connect(2, 650);
  stuck.frees = false;
  for (int i = 0; i < 29; ++i) {
    Pass(absl::Milliseconds(100));
    stuck.Hold(100);
    stuck.charges.pop_back();
  }
  EXPECT_EQ(stuck.steps, "uUsS");
  EXPECT_FALSE(stuck.closed);
  Pass(absl::Milliseconds(200));
  EXPECT_TRUE(stuck.closed);
  EXPECT_EQ(bystander.steps, "");
}

TEST_F(ConnectionsTest, AClientAtItsShareWaitsWhileOthersRead) {
  Link& first = Connect(1, 700);
  Link& second = Connect(1, 1);
  first.frees = second.frees = false;
  Pass(absl::Milliseconds(10));
  EXPECT_FALSE(second.connection->MayRead());
  EXPECT_TRUE(Connect(2, 50).connection->MayRead());

  second.connection->Pause();
  Pass(absl::Seconds(1));
  EXPECT_EQ(second.resumed, 0);
  first.charges.clear();
  Pass(absl::Seconds(1));
  EXPECT_EQ(second.resumed, 1);
  EXPECT_FALSE(second.closed);
}

TEST_F(ConnectionsTest, WhateverOneClientDoesModestOnesLoseNothing) {
  std::mt19937 random(5);
  for (int i = 0; i < 40; ++i) Connect(i < 30 ? 0 : i);
  for (int round = 0; round < 20'000; ++round) {
    const size_t index = random() % 40;
    Link& link = *links_[index];
    if (index >= 30 && link.connection->held() >= 8 * kUnit) link.charges.clear();
    if (index < 30) link.frees = random() % 4 == 0;
    if (link.closed) link.charges.clear();
    link.closed = false;
    if (link.connection->MayRead()) link.Hold(2);
    shedder_.Act(now_ += absl::Milliseconds(random() % 5));
    ASSERT_LE(connections_.memory().used(), 800 * kUnit + 30 * 2 * kUnit);
  }
  EXPECT_THAT(Shed(), testing::AllOf(testing::Not(IsEmpty()), testing::Each(testing::Lt(30))));
}

}  // namespace
}  // namespace warpstring
