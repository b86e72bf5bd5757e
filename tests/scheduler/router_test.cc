#include "server/scheduler/router.h"

#include <gtest/gtest.h>

#include <vector>

namespace warpstring {
namespace {

using absl::Microseconds;
using absl::Milliseconds;

Router::Request Job(std::string_view key = "a", int64_t weight = 1 << 20) {
  return {.key = key, .weight = weight, .demands = {{{4, 4}, {2, 2}}}};
}

// Runs jobs one at a time, and returns their mean time.
absl::Duration Serve(Router& router, const Router::Request& job, absl::Duration on_cpu,
                     absl::Duration on_gpu, int count) {
  absl::Duration total;
  for (int i = 0; i < count; ++i) {
    const Router::Choice choice = router.Choose(job);
    const absl::Duration time = choice.placement == Placement::kCpu ? on_cpu : on_gpu;
    router.End(choice, time);
    total += time;
  }
  return total / count;
}

TEST(RouterTest, LearnsEachOperationAndSizeApartAndLosesLittleToTrials) {
  Router router;
  const absl::Duration fast = Microseconds(100);
  for (int round = 0; round < 2; ++round) {
    const absl::Duration most = round == 0 ? fast * 1.05 : fast * 1.011;
    EXPECT_LE(Serve(router, Job("hash"), fast, 3 * fast, 10'000), most);
    EXPECT_LE(Serve(router, Job("search"), 80 * fast, fast, 10'000), most);
    EXPECT_LE(Serve(router, Job("search", 64), fast, 2 * fast, 10'000), most);
  }
}

TEST(RouterTest, ColdStartOnTheGpuDoesNotDecide) {
  Router router;
  Serve(router, Job(), Milliseconds(2), Milliseconds(500), 1);
  Serve(router, Job(), Milliseconds(2), Milliseconds(1), 3);
  EXPECT_EQ(Serve(router, Job(), Milliseconds(2), Milliseconds(1), 10), Milliseconds(1));
}

TEST(RouterTest, NoticesWhenEitherSideChanges) {
  Router router;
  Serve(router, Job(), Milliseconds(2), Milliseconds(1), 100);
  Serve(router, Job(), Milliseconds(2), Milliseconds(4), 3);
  EXPECT_LE(Serve(router, Job(), Milliseconds(2), Milliseconds(4), 10), Microseconds(2200));
  Serve(router, Job(), Milliseconds(2), Milliseconds(1), 400);
  EXPECT_LT(Serve(router, Job(), Milliseconds(2), Milliseconds(1), 1000), Microseconds(1015));
}

TEST(RouterTest, TrialThatWinsIsRepeatedUntilItDecides) {
  Router router;
  Serve(router, Job(), Milliseconds(3), Milliseconds(2), 500);
  for (int job = 0; Serve(router, Job(), Milliseconds(1), Milliseconds(2), 1) != Milliseconds(1);
       ++job) {
    ASSERT_LT(job, 100);
  }
  EXPECT_EQ(Serve(router, Job(), Milliseconds(1), Milliseconds(2), 10), Milliseconds(1));
}

TEST(RouterTest, SideThatWinsOnlyOnceItIsWarmIsFoundAtOnce) {
  Router router;
  constexpr int kCpuMicrosByStreak[] = {3900, 3000, 2400, 2000};
  int streak = 0;
  for (int job = 0; job < 20; ++job) {
    const absl::Duration on_cpu = Microseconds(kCpuMicrosByStreak[std::min(streak, 3)]);
    const bool took_cpu = Serve(router, Job(), on_cpu, Microseconds(2250), 1) == on_cpu;
    streak = took_cpu ? streak + 1 : 0;
  }
  EXPECT_EQ(streak, 18);
}

// Of 40 jobs that arrive at once, where each takes 1 ms on the GPU.
int SpilledToCpu(absl::Duration on_cpu) {
  Router router;
  Serve(router, Job(), on_cpu, Milliseconds(1), 10);
  std::vector<Router::Choice> running(40);
  int spilled = 0;
  for (Router::Choice& choice : running) {
    choice = router.Choose(Job());
    spilled += choice.placement == Placement::kCpu ? 1 : 0;
  }
  for (const Router::Choice& choice : running) router.End(choice, std::nullopt);
  EXPECT_EQ(router.Choose(Job()).placement, Placement::kCuda);
  return spilled;
}

TEST(RouterTest, BacklogSpillsToTheCpuOnlyWhereThatSavesMoreThanItsCoresCost) {
  EXPECT_NEAR(SpilledToCpu(Microseconds(1100)), 7, 3);
  EXPECT_EQ(SpilledToCpu(Milliseconds(3)), 0);
}

TEST(RouterTest, OneTrialRunsAtATimeAndHasALimit) {
  Router router;
  Serve(router, Job(), Milliseconds(9), Milliseconds(1), 2);
  const Router::Choice trial = router.Choose(Job());
  EXPECT_EQ(trial.placement, Placement::kCpu);
  EXPECT_LT(trial.patience, Milliseconds(3));
  const Router::Choice next = router.Choose(Job());
  EXPECT_EQ(next.placement, Placement::kCuda);
  EXPECT_EQ(next.patience, absl::InfiniteDuration());
}

}  // namespace
}  // namespace warpstring
