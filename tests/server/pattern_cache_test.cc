#include "server/patterns/pattern_cache.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <future>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/core/error.h"
#include "tests/server/valve.h"

namespace warpstring {
namespace {

// Clients may store ids, so these never change. They come from Python's hashlib, given the
// preimage that pattern_set.h describes.
TEST(SetIdTest, KnownAnswers) {
  EXPECT_EQ(SetId({}), "42b0351f776949649dcd5d9f34bee93a07bc8b07660fcfc27d07fed8b846b643");
  EXPECT_EQ(SetId({.literals = {"he", "she"}, .match_kind = MatchKind::kLeftmostFirst}),
            "39f8e5b050f2f214a512d8587b818ce4f72385cb69579bb531ac56889aafecee");
  EXPECT_EQ(SetId({.literals = {"\xFF", "a"},
                   .binary_literals = true,
                   .labels = {"high", ""},
                   .match_kind = MatchKind::kOverlapping}),
            "4b9b28e09f33521dc7037669f31a9e3cca547e647e592be9003c98ef229156e9");
  EXPECT_EQ(SetId({.regexes = {"a+", ""},
                   .match_kind = MatchKind::kLeftmostFirst,
                   .ignore_case = true,
                   .whole_word = true,
                   .binary = true}),
            "57d92e9a84af86387ab961cdfbbd240a3e7443b4863e8010aa0eac60fde5c42c");
}

TEST(SetIdTest, EveryDifferenceCounts) {
  const std::vector<PatternSpec> specs = {
      {.literals = {"a", "bc"}},
      {.literals = {"ab", "c"}},
      {.literals = {"bc", "a"}},
      {.literals = {"a"}, .labels = {"bc"}},
      {.literals = {"a", "bc"}, .labels = {"", ""}},
      {.literals = {"a", "bc"}, .binary_literals = true},
      {.literals = {"a", "bc"}, .ignore_case = true},
      {.literals = {"a", "bc"}, .whole_word = true},
      {.regexes = {"a", "bc"}},
      {.regexes = {"a", "bc"}, .binary = true},
      {.literals = {"a", "bc"}, .match_kind = MatchKind::kOverlapping}};
  std::set<std::string> ids;
  for (const PatternSpec& spec : specs) ids.insert(SetId(spec));
  EXPECT_EQ(ids.size(), specs.size());
}

TEST(CompilePatternsTest, CountsLabelsAsMemory) {
  const PatternSpec spec = {.literals = {"a"}, .labels = {std::string(100'000, 'x')}};
  const PatternSetPtr set = CompilePatterns(SetId(spec), spec).value();
  EXPECT_GT(set->memory_bytes, MemoryBytes(*set->literals) + 100'000);
}

TEST(CompileThreadsTest, SmallSetDoesNotWaitForLargeOnes) {
  Valve large;
  large.Shut();
  const auto compile = [&large](std::string id, const PatternSpec& spec) {
    if (spec.regexes.size() > 1) large.Pass();
    return std::make_shared<const PatternSet>(PatternSet{.id = std::move(id)});
  };
  std::promise<bool> small;
  std::atomic<int> large_done = 0;
  PatternCacheObserver observer;
  {
    PatternCache cache({.compile = compile}, observer);
    for (size_t count = 1000; count < 1005; ++count) {
      cache.Get({.regexes = std::vector<std::string>(count, "a+b")}, {},
                [&](const absl::StatusOr<PatternSetPtr>& set) { large_done += set.ok() ? 1 : 0; });
    }
    large.AwaitArrivals(2);
    cache.Get({.regexes = {"a+b"}}, {},
              [&](const absl::StatusOr<PatternSetPtr>& set) { small.set_value(set.ok()); });
    EXPECT_TRUE(small.get_future().get());
    EXPECT_EQ(large.arrivals(), 2);
    large.Open();
  }
  EXPECT_EQ(large_done, 5);
}

TEST(CompileThreadsTest, OneClientsSlowRegexesLeaveAThreadForOthers) {
  Valve slow;
  slow.Shut();
  const auto compile = [&slow](std::string id, const PatternSpec& spec) {
    if (spec.regexes[0] != "quick") slow.Pass();
    return std::make_shared<const PatternSet>(PatternSet{.id = std::move(id)});
  };
  const std::array<int, 2> clients = {};
  std::promise<bool> quick;
  PatternCacheObserver observer;
  PatternCache cache({.compile = compile}, observer);
  for (int i = 0; i < 10; ++i) {
    cache.Get({.regexes = {std::to_string(i)}}, {}, [](const auto& /*set*/) {}, &clients[0]);
  }
  slow.AwaitArrivals(3);
  cache.Get(
      {.regexes = {"quick"}}, {}, [&](const auto& set) { quick.set_value(set.ok()); }, &clients[1]);
  EXPECT_TRUE(quick.get_future().get());
  EXPECT_EQ(slow.arrivals(), 3);
  slow.Open();
}

TEST(CompileQueueTest, ClientsTakeTurnsHoweverManySetsTheyHave) {
  const std::array<int, 2> clients = {};
  CompileQueue queue(/*max_small_cost=*/0);
  std::map<std::string, CompileQueue::Entry> entries;
  for (const std::string id : {"a1", "a2", "a3", "a4", "b1", "b2"}) {
    entries[id] = queue.Add(&clients[id[0] - 'a'], 1, id);
  }
  EXPECT_FALSE(queue.Begin(/*only_small=*/true));
  std::string order;
  while (const std::optional<CompileQueue::Work> work = queue.Begin(/*only_small=*/false)) {
    queue.Remove(entries[work->id]);
    queue.End(*work);
    order += work->id;
  }
  EXPECT_EQ(order, "a1b1a2b2a3a4");
}

TEST(SetStoreTest, OneClientsSetsLeaveRoomForAnother) {
  const std::array<int, 2> clients = {};
  SetStore store(80, 80);
  std::vector<PatternSetPtr> held;
  const auto add = [&](int client) {
    const PatternSet set = {.id = std::to_string(held.size()), .memory_bytes = 1};
    auto added = store.Add(std::make_shared<const PatternSet>(set), &clients[client]);
    if (added.ok()) held.push_back(*added);
    return added.ok();
  };
  while (add(0)) continue;
  EXPECT_EQ(held.size(), 70);
  EXPECT_TRUE(add(1));
}

// A set has one literal, and takes a byte of the cache for each of that literal's bytes.
class PatternCacheTest : public testing::Test, public PatternCacheObserver {
 protected:
  using Result = absl::StatusOr<PatternSetPtr>;

  ~PatternCacheTest() override { compiler_.Open(); }

  void OnLookup(bool hit) override { ++(hit ? hits_ : misses_); }

  Result Compile(std::string id, const PatternSpec& spec) {
    compiler_.Pass();
    if (spec.literals[0] == "bad") return absl::InvalidArgumentError("bad");
    return std::make_shared<const PatternSet>(
        PatternSet{.id = std::move(id), .memory_bytes = std::ssize(spec.literals[0])});
  }

  // A second answer would throw.
  std::future<Result> Get(const std::string& literal, const std::stop_token& cancel = {}) {
    auto answer = std::make_shared<std::promise<Result>>();
    std::future<Result> result = answer->get_future();
    cache_.Get({.literals = {literal}}, cancel,
               [answer](Result set) { answer->set_value(std::move(set)); });
    return result;
  }

  Result Find(const std::string& literal) { return cache_.Find(SetId({.literals = {literal}})); }

  Valve compiler_;
  std::atomic<int> hits_ = 0;
  std::atomic<int> misses_ = 0;
  PatternCache cache_{
      {.max_bytes = 20,
       .max_idle_bytes = 10,
       .threads = 1,
       .compile = [this](std::string id,
                         const PatternSpec& spec) { return Compile(std::move(id), spec); }},
      *this};
};

TEST_F(PatternCacheTest, FindsASetOnceItIsCompiled) {
  const absl::Status unknown = Find("abc").status();
  EXPECT_EQ(unknown.code(), absl::StatusCode::kNotFound);
  EXPECT_EQ(ContextOf(unknown).reason, "UNKNOWN_SET_ID");
  const PatternSetPtr set = Get("abc").get().value();
  EXPECT_EQ(Find("abc").value(), set);
  EXPECT_EQ(Get("abc").get().value(), set);
  EXPECT_EQ(compiler_.arrivals(), 1);
  EXPECT_EQ(hits_, 2);
  EXPECT_EQ(misses_, 2);
}

TEST_F(PatternCacheTest, CallersShareOneCompile) {
  compiler_.Shut();
  auto first = Get("abc");
  auto before_it_begins = Get("abc");
  compiler_.AwaitArrivals(1);
  auto while_it_runs = Get("abc");
  compiler_.Open();
  const PatternSetPtr set = first.get().value();
  EXPECT_EQ(before_it_begins.get().value(), set);
  EXPECT_EQ(while_it_runs.get().value(), set);
  EXPECT_EQ(compiler_.arrivals(), 1);
}

TEST_F(PatternCacheTest, EvictsTheLeastRecentlyUsed) {
  ASSERT_TRUE(Get("aaaaa").get().ok());
  ASSERT_TRUE(Get("bbbbb").get().ok());
  EXPECT_EQ(cache_.bytes(), 10);
  ASSERT_TRUE(Find("aaaaa").ok());
  ASSERT_TRUE(Get("c").get().ok());
  EXPECT_TRUE(Find("aaaaa").ok());
  EXPECT_FALSE(Find("bbbbb").ok());
  EXPECT_EQ(cache_.bytes(), 6);
}

TEST_F(PatternCacheTest, OversizedSetCountsAndIsFoundWhileHeldAndEvictsNothing) {
  ASSERT_TRUE(Get("a").get().ok());
  PatternSetPtr held = Get("eleven byte").get().value();
  EXPECT_EQ(cache_.bytes(), 12);
  EXPECT_EQ(Find("eleven byte").value(), held);
  held.reset();
  EXPECT_FALSE(Find("eleven byte").ok());
  EXPECT_TRUE(Find("a").ok());
  EXPECT_EQ(cache_.bytes(), 1);
}

TEST_F(PatternCacheTest, HeldSetsPushOutIdleOnesAndThenRefuseMore) {
  ASSERT_TRUE(Get("idle").get().ok());
  PatternSetPtr first = Get("aaaaaaaaaa").get().value();
  const PatternSetPtr second = Get("bbbbbbbbbb").get().value();
  EXPECT_FALSE(Find("idle").ok());
  EXPECT_EQ(cache_.bytes(), 20);

  const absl::Status full = Get("c").get().status();
  EXPECT_EQ(full.code(), absl::StatusCode::kUnavailable);
  EXPECT_EQ(ContextOf(full).reason, "PATTERNS_FULL");
  EXPECT_EQ(Find("aaaaaaaaaa").value(), first);
  EXPECT_EQ(Get("bbbbbbbbbb").get().value(), second);

  first.reset();
  EXPECT_TRUE(Get("c").get().ok());
  EXPECT_EQ(cache_.bytes(), 11);
}

TEST_F(PatternCacheTest, SetThatCouldNeverFitIsNotWorthARetry) {
  const absl::Status status = Get(std::string(21, 'a')).get().status();
  EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
  EXPECT_EQ(ContextOf(status).needed, 21);
  EXPECT_EQ(cache_.bytes(), 0);
}

TEST_F(PatternCacheTest, ForgetsFailures) {
  EXPECT_EQ(Get("bad").get().status().code(), absl::StatusCode::kInvalidArgument);
  EXPECT_EQ(Get("bad").get().status().code(), absl::StatusCode::kInvalidArgument);
  EXPECT_EQ(compiler_.arrivals(), 2);
}

TEST_F(PatternCacheTest, CancelledCallerLeavesAtOnceAndOthersStay) {
  compiler_.Shut();
  std::stop_source cancel;
  auto leaving = Get("abc", cancel.get_token());
  auto staying = Get("abc");
  compiler_.AwaitArrivals(1);
  cancel.request_stop();
  EXPECT_EQ(leaving.get().status().code(), absl::StatusCode::kCancelled);
  EXPECT_EQ(Get("abc", cancel.get_token()).get().status().code(), absl::StatusCode::kCancelled);
  compiler_.Open();
  EXPECT_TRUE(staying.get().ok());
}

TEST_F(PatternCacheTest, AbandonedCompileIsKeptOnlyIfItHasBegun) {
  compiler_.Shut();
  std::stop_source cancel;
  Get("begun", cancel.get_token());
  compiler_.AwaitArrivals(1);
  Get("next", cancel.get_token());
  cancel.request_stop();
  compiler_.Open();
  ASSERT_TRUE(Get("z").get().ok());
  EXPECT_TRUE(Find("begun").ok());
  EXPECT_FALSE(Find("next").ok());
}

TEST_F(PatternCacheTest, CancelRacingTheCompileAnswersOnce) {
  for (int round = 0; round < 2000; ++round) {
    std::stop_source cancel;
    auto result = Get(std::to_string(round), cancel.get_token());
    if (round % 2 == 0) std::this_thread::yield();
    cancel.request_stop();
    const absl::Status status = result.get().status();
    ASSERT_TRUE(status.ok() || absl::IsCancelled(status)) << status;
  }
}

}  // namespace
}  // namespace warpstring
