#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/bench/corpus.h"
#include "client/cli/bench/histogram.h"
#include "client/cli/bench/plan.h"
#include "client/cli/bench/schedule.h"

namespace warpstring::cli::bench {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr Time kOrigin{std::chrono::hours(1)};
constexpr size_t kRequestBytes = 1000;

// Gives the time of the reply to a request that is sent now.
using Server = std::function<Time(Time now)>;

Server OneAtATime(nanoseconds each) {
  return [each, free = kOrigin](Time now) mutable { return free = std::max(free, now) + each; };
}

Server AllAtOnce(nanoseconds each) {
  return [each](Time now) { return now + each; };
}

// Runs the plan's threads in turn on a clock that ticks in steps of 100 us.
Timings Simulate(const Plan& plan, const Server& server) {
  Window window(plan, kOrigin);
  std::vector<Schedule> schedules;
  schedules.reserve(plan.threads);
  for (size_t thread = 0; thread < plan.threads; ++thread) {
    schedules.emplace_back(plan, window, thread);
  }
  std::vector<std::multimap<Time, Ticket>> in_flight(plan.threads);
  bool over = false;
  for (Time now = kOrigin; !over; now += microseconds(100)) {
    over = true;
    for (size_t thread = 0; thread < plan.threads; ++thread) {
      auto& calls = in_flight[thread];
      while (!calls.empty() && calls.begin()->first <= now) {
        schedules[thread].Answer(calls.extract(calls.begin()).mapped(), kRequestBytes, now);
      }
      while (calls.size() < plan.concurrency / plan.threads) {
        const std::optional<Ticket> ticket = schedules[thread].Take(now);
        if (!ticket.has_value()) break;
        calls.emplace(server(now), *ticket);
      }
      over = schedules[thread].IsOver(now) && calls.empty() && over;
    }
  }
  Timings all;
  for (const Schedule& schedule : schedules) all.Merge(schedule.timings());
  return all;
}

double Millis(nanoseconds time) { return std::chrono::duration<double, std::milli>(time).count(); }

TEST(BenchScheduleTest, ShortClosedLoopHasTheServersRateWhereverItsEdgesFall) {
  for (const int warm_up : {0, 7, 100, 513}) {
    for (const size_t concurrency : {1, 4, 16}) {
      const Plan plan = {.concurrency = concurrency,
                         .threads = concurrency == 16 ? 4U : 1U,
                         .length = milliseconds(310),
                         .warm_up = milliseconds(warm_up)};
      const double calls = 310.0 / 30;
      const Timings serial = Simulate(plan, OneAtATime(milliseconds(30)));
      EXPECT_NEAR(serial.work_requests, calls, 1e-6) << warm_up << " " << concurrency;
      EXPECT_NEAR(serial.work_bytes, calls * kRequestBytes, 1e-3);
      EXPECT_EQ(serial.latency.max(), milliseconds(30 * concurrency));
      const Timings parallel = Simulate(plan, AllAtOnce(milliseconds(30)));
      EXPECT_NEAR(parallel.work_requests, calls * concurrency, 1e-6);
      EXPECT_EQ(parallel.unsent, 0);
    }
  }
}

TEST(BenchScheduleTest, SlowWarmUpIsNotTimed) {
  const Plan plan = {.concurrency = 1, .length = milliseconds(100), .warm_up = milliseconds(50)};
  const Timings timings = Simulate(
      plan, [](Time now) { return now + milliseconds(now < kOrigin + milliseconds(50) ? 25 : 1); });
  EXPECT_EQ(timings.requests, 100);
  EXPECT_EQ(timings.latency.max(), milliseconds(1));
}

TEST(BenchScheduleTest, ClosedLoopTimesAStallAcrossTheWindowsStart) {
  const Plan plan = {.concurrency = 1, .length = milliseconds(100), .warm_up = milliseconds(50)};
  for (const auto& [stall, requests] : {std::pair(90, 21), {500, 1}}) {
    const Timings timings = Simulate(plan, [length = stall](Time now) {
      return now + milliseconds(now == kOrigin + milliseconds(40) ? length : 1);
    });
    EXPECT_EQ(timings.requests, requests);
    EXPECT_EQ(timings.latency.max(), milliseconds(stall));
  }
}

TEST(BenchScheduleTest, RequestIsDueOnTheTickAndThreadsTakeTurns) {
  const Plan plan = {.rate = 1000, .threads = 4};
  Window window(plan, kOrigin);
  Schedule schedule(plan, window, 1);
  EXPECT_EQ(schedule.NextDue(), kOrigin + milliseconds(1));
  EXPECT_FALSE(schedule.Take(kOrigin + milliseconds(1) - nanoseconds(1)).has_value());
  EXPECT_EQ(schedule.Take(kOrigin + milliseconds(1)).value().number, 1);
  const Ticket late = schedule.Take(kOrigin + milliseconds(8)).value();
  EXPECT_EQ(late.number, 5);
  EXPECT_EQ(late.due, kOrigin + milliseconds(5));
  EXPECT_FALSE(schedule.Take(kOrigin + milliseconds(8)).has_value());
}

TEST(BenchScheduleTest, RateThatIsKeptUpGivesItsCountAndTheServersLatency) {
  const Plan plan = {.rate = 1000,
                     .concurrency = 64,
                     .threads = 2,
                     .length = milliseconds(300),
                     .warm_up = milliseconds(0)};
  const Timings timings = Simulate(plan, AllAtOnce(milliseconds(30)));
  EXPECT_EQ(timings.requests, 300);
  EXPECT_EQ(timings.unsent, 0);
  EXPECT_DOUBLE_EQ(timings.work_requests, 300);
  EXPECT_EQ(timings.latency.max(), milliseconds(30));
}

TEST(BenchScheduleTest, StallCountsAgainstEveryRequestThatWasDueInIt) {
  const Plan plan = {
      .rate = 1000, .concurrency = 1, .length = milliseconds(1000), .warm_up = milliseconds(10)};
  const Timings timings = Simulate(plan, [](Time now) {
    return now + (now == kOrigin + milliseconds(300) ? milliseconds(200) : microseconds(100));
  });
  EXPECT_EQ(timings.requests, 1000);
  EXPECT_NEAR(Millis(timings.latency.Percentile(500)), 0.1, 0.001);
  EXPECT_NEAR(Millis(timings.latency.Percentile(900)), 110, 1);  // 0.9 ms less for each request.
  EXPECT_EQ(timings.latency.max(), milliseconds(200));
}

TEST(BenchScheduleTest, StallPastTheEndCountsTheRequestsThatWereNeverSent) {
  const Plan plan = {
      .rate = 1000, .concurrency = 1, .length = milliseconds(1000), .warm_up = milliseconds(10)};
  const Timings timings = Simulate(plan, [](Time now) {
    return now + (now == kOrigin + milliseconds(410) ? milliseconds(2000) : microseconds(100));
  });
  EXPECT_EQ(timings.requests, 401);
  EXPECT_EQ(timings.unsent, 599);
  EXPECT_DOUBLE_EQ(timings.work_requests, 400);
  EXPECT_NEAR(Millis(timings.latency.Percentile(500)), 1500, 6);
}

TEST(BenchScheduleTest, OverloadGivesTheServersRateAndEnds) {
  for (const double rate : {200.0, 1e9}) {
    const Plan plan = {.rate = rate,
                       .concurrency = 64,
                       .threads = 2,
                       .length = milliseconds(1000),
                       .warm_up = milliseconds(0)};
    const Timings timings = Simulate(plan, OneAtATime(milliseconds(10)));
    EXPECT_DOUBLE_EQ(timings.work_requests, 100);
    EXPECT_GT(timings.unsent, 0);
    EXPECT_NEAR(static_cast<double>(timings.latency.count()), rate, rate * 0.02);
    EXPECT_GT(timings.latency.Percentile(500), milliseconds(400));
  }
}

TEST(BenchScheduleTest, FailedCallsOpenTheWindowAndEarnNothing) {
  const Plan plan = {.concurrency = 1, .length = milliseconds(10), .warm_up = milliseconds(0)};
  Window window(plan, kOrigin);
  Schedule schedule(plan, window, 0);
  Time now = kOrigin;
  while (!schedule.IsOver(now)) {
    const Ticket ticket = schedule.Take(now).value();
    now += milliseconds(1);
    schedule.Fail(ticket, now);
  }
  EXPECT_EQ(now, kOrigin + milliseconds(11));
  EXPECT_EQ(schedule.timings().requests, 0);
  EXPECT_EQ(schedule.timings().work_bytes, 0);
}

TEST(BenchHistogramTest, SmallValuesAreExactAndRanksRoundUp) {
  Histogram histogram;
  EXPECT_EQ(histogram.Percentile(500), nanoseconds(0));
  histogram.Add(nanoseconds(7), 999);
  histogram.Add(nanoseconds(500));
  EXPECT_EQ(histogram.Percentile(999), nanoseconds(7));
  histogram.Add(nanoseconds(511));
  EXPECT_EQ(histogram.Percentile(999), nanoseconds(500));
  EXPECT_EQ(histogram.Percentile(1000), nanoseconds(511));
}

TEST(BenchHistogramTest, MergedPercentilesAreJustAboveThoseOfASortedList) {
  std::mt19937_64 random(4);
  std::vector<int64_t> values(10'000);
  Histogram all;
  Histogram odd;
  for (int64_t& value : values) {
    const uint64_t shift = 1 + random() % 63;
    value = static_cast<int64_t>(random() >> shift);
    (value % 2 == 0 ? all : odd).Add(nanoseconds(value));
  }
  all.Merge(odd);
  std::ranges::sort(values);
  for (int per_mille = 1; per_mille <= 1000; ++per_mille) {
    const int64_t exact = values[10 * per_mille - 1];
    EXPECT_GE(all.Percentile(per_mille).count(), exact);
    EXPECT_LE(all.Percentile(per_mille).count() - exact, exact / 256);
  }
  EXPECT_EQ(all.max().count(), values.back());
}

// Each piece after its first row's number.
std::vector<std::string> Pieces(const std::string& text, size_t request_bytes, size_t row_bytes) {
  std::vector<std::string> pieces;
  for (const Piece& piece : Cut(text, request_bytes, row_bytes)) {
    pieces.push_back(std::to_string(piece.first_row) + text.substr(piece.offset, piece.size));
  }
  return pieces;
}

TEST(BenchCutTest, TakesWholeRowsUpToTheSizeAndAtLeastOne) {
  EXPECT_THAT(Pieces("a\nb\nlonger\n\nc\r\nlast one", 4, 0),
              ElementsAre("0a\nb\n", "2longer\n", "3\nc\r\n", "5last one"));
  EXPECT_THAT(Pieces("a\nb\n", 3, 0), ElementsAre("0a\n", "1b\n"));
  EXPECT_THAT(Pieces("aab\nccd", 5, 2), ElementsAre("0aab\n", "2cc"));
  EXPECT_THAT(Pieces("aaabbb", 1, 3), ElementsAre("0aaa", "1bbb"));
  EXPECT_THAT(Pieces("", 4, 0), IsEmpty());
  EXPECT_THAT(Pieces("a", 4, 2), IsEmpty());
  EXPECT_EQ(Cut(std::string(kMaxPieces + 1, '\n'), 1, 0).size(), kMaxPieces);
}

TEST(BenchPlanTest, LeavesNoConnectionOrThreadIdle) {
  const Plan single = MakePlan({.concurrency = "1", .connections = "4"}, 16).value();
  EXPECT_EQ(single.connections, 1);
  EXPECT_EQ(single.threads, 1);
  EXPECT_EQ(MakePlan({.connections = "2"}, 16).value().threads, 8);
  EXPECT_EQ(MakePlan({.connections = "2", .transport = "stream"}, 16).value().threads, 2);
  EXPECT_EQ(MakePlan({.request_bytes = "256", .rate = "0.5"}, 16).value().threads, 1);
  EXPECT_EQ(MakePlan({}, 0).value().threads, 1);
}

}  // namespace
}  // namespace warpstring::cli::bench
