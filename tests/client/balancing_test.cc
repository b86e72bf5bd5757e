#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "client/lib/targets.h"
#include "tests/client/fake_server.h"
#include "tests/client/scratch.h"

namespace warpstring::client {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// Gives `name` as its version.
FakeServer::Handlers Named(const std::string& name) {
  return {.get_server_info = [name](const auto&) {
    v1::GetServerInfoResponse info;
    info.set_version(name);
    return info;
  }};
}

// Whether a run of calls is, sooner or later, shared equally among just these servers.
bool SettlesOn(const Client& client, const std::multiset<std::string>& expected) {
  const absl::Time give_up = absl::Now() + absl::Seconds(60);
  while (absl::Now() < give_up) {
    std::multiset<std::string> seen;
    while (seen.size() < expected.size()) seen.insert(client.GetServerInfo().value().version());
    if (seen == expected) return true;
  }
  return false;
}

TEST(TargetsTest, SplitsAList) {
  EXPECT_THAT(ParseTargets("a:1, [::1]:2,a:1,dns:///b").value(),
              ElementsAre("a:1", "[::1]:2", "dns:///b"));
  EXPECT_THAT(ParseTargets("unix:/a,b,unix:c,d:1").value(),
              ElementsAre("unix:/a,b", "unix:c", "d:1"));
  for (const char* address : {"", ",", "a:1,", "a:1,b", "a:", ":1", "a:0", "a:65536", "a:b",
                              "a:1 b:1", "a\n:1", "https://a:1", "unix:"}) {
    EXPECT_FALSE(ParseTargets(address).ok()) << address;
  }
}

TEST(BalancingTest, TakesTurnsAmongThoseThatServe) {
  const Scratch scratch;
  FakeServer a(Named("a"));
  FakeServer b(Named("b"));
  const std::string late = "unix:" + scratch.Path("late");
  const Client client =
      Client::Create({.address = a.address() + "," + late + "," + b.address()}).value();
  EXPECT_TRUE(SettlesOn(client, {"a", "a", "b", "b"}));
  const FakeServer c(Named("c"), late);
  EXPECT_TRUE(SettlesOn(client, {"a", "a", "b", "b", "c", "c"}));
  a.SetServing(false);
  EXPECT_TRUE(SettlesOn(client, {"b", "b", "c", "c"}));
  EXPECT_EQ(client.CheckHealth().value(), Health::kServing);
  a.SetServing(true);
  EXPECT_TRUE(SettlesOn(client, {"a", "b", "c"}));
}

TEST(BalancingTest, UsesADrainingReplicaWhenThereIsNoOther) {
  FakeServer server(Named("a"));
  server.SetServing(false);
  const Client client =
      Client::Create({.address = server.address(), .retry = {.max_attempts = 1}}).value();
  EXPECT_EQ(client.GetServerInfo().value().version(), "a");
  EXPECT_EQ(client.CheckHealth().value(), Health::kNotServing);
}

TEST(BalancingTest, NamesEveryTargetThatFailed) {
  const Scratch scratch;
  const std::string address = "unix:" + scratch.Path("one") + ",unix:" + scratch.Path("two");
  EXPECT_THAT(Client::Create({.address = address}).value().Hash({}).status().ToString(),
              AllOf(HasSubstr("UNAVAILABLE"), HasSubstr("/one"), HasSubstr("/two")));
}

TEST(BalancingTest, SitsOutTheRestartOfItsOnlyServer) {
  const Scratch scratch;
  const std::string address = "unix:" + scratch.Path("socket");
  const Client client =
      Client::Create({.address = address, .retry = {.max_attempts = 1000}}).value();
  std::optional<FakeServer> server(std::in_place, Named("old"), address);
  EXPECT_EQ(client.GetServerInfo().value().version(), "old");
  server.reset();
  const std::jthread starter([&] {
    absl::SleepFor(absl::Milliseconds(300));
    server.emplace(Named("new"), address);
  });
  EXPECT_EQ(client.GetServerInfo().value().version(), "new");
}

TEST(BalancingTest, RetriesAStreamThatWasResetButNotTheServersOwnFault) {
  for (const absl::StatusCode code :
       {absl::StatusCode::kCancelled, absl::StatusCode::kInternal, absl::StatusCode::kUnknown}) {
    std::atomic<int> calls = 0;
    const FakeServer server({.hash = [&](const auto&) {
      return ++calls == 1 ? absl::Status(code, "reset")
                          : ServerError(absl::StatusCode::kInternal, "a fault", {});
    }});
    EXPECT_EQ(Client::Create({.address = server.address()}).value().Hash({}).status().message(),
              "a fault");
    EXPECT_EQ(calls, 2);
  }
}

TEST(BalancingTest, ReplicasInStrictTurnsAllLearnASet) {
  for (const size_t replicas : {2, 3, 8, 50}) {
    std::vector<bool> knows(replicas);  // Calls come one at a time.
    std::atomic<size_t> turn = 0;
    std::atomic<bool> by_id = false;
    const FakeServer server(
        {.search = [&](const auto& request) -> absl::StatusOr<v1::SearchResponse> {
          const size_t replica = turn++ % replicas;
          by_id = !request.patterns().id().empty();
          if (by_id && !knows[replica]) {
            v1::ErrorDetail detail;
            detail.set_reason("UNKNOWN_SET_ID");
            return ServerError(absl::StatusCode::kNotFound, "not here", detail);
          }
          knows[replica] = true;
          v1::SearchResponse response;
          response.set_set_id("id");
          return response;
        }});
    const Client client = Client::Create({.address = server.address()}).value();
    const PatternSet set{v1::Patterns()};
    for (size_t call = 0; call < 8 * replicas; ++call) ASSERT_TRUE(client.Search({}, set).ok());
    EXPECT_THAT(knows, testing::Each(true)) << replicas;
    EXPECT_TRUE(by_id) << replicas;
  }
}

}  // namespace
}  // namespace warpstring::client
