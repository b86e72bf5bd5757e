#include "server/metrics/metrics.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/server/sample.h"

namespace warpstring {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(MetricsTest, SeriesExistBeforeTheFirstCall) {
  Metrics metrics("1.2.3");
  metrics.AddMethod("Hash", /*runs_jobs=*/true);
  const std::string page = metrics.Render({});
  for (const char* series :
       {R"(requests_total{code="UNAVAILABLE",method="Hash"})",
        R"(request_duration_seconds_count{method="Hash"})",
        R"(queue_duration_seconds_count{method="Hash"})",
        R"(input_bytes_total{backend="cpu",method="Hash"})",
        R"(batch_bytes_count{backend="cuda",method="Hash"})",
        R"(stage_duration_seconds_count{stage="upload"})",
        R"(cpu_fallbacks_total{reason="device_fault"})", "pattern_cache_hits_total",
        "pattern_compile_seconds_count", "queue_bytes", "cuda_streams"}) {
    EXPECT_EQ(Sample(page, series), 0) << series;
  }
  EXPECT_EQ(Sample(page, R"(build_info{version="1.2.3"})"), 1);
  EXPECT_THAT(page, Not(HasSubstr("device_healthy")));
}

TEST(MetricsTest, BatchCountsUnderItsMethodAndBackend) {
  Metrics metrics("");
  metrics.AddMethod("Hash", /*runs_jobs=*/true);
  metrics.AddMethod("Search", /*runs_jobs=*/true);
  metrics.OnBatch({.method = "Search",
                   .placement = Placement::kCuda,
                   .requests = 3,
                   .input_bytes = 100,
                   .finished_input_bytes = 90,
                   .finished_output_bytes = 16,
                   .finished_rows = 7,
                   .times = {absl::Seconds(1), absl::Seconds(2), absl::Seconds(4)}});
  metrics.OnFallback("long_row");
  const std::string page = metrics.Render({});
  const std::string labels = R"({backend="cuda",method="Search"})";
  EXPECT_EQ(Sample(page, "batch_requests_sum" + labels), 3);
  EXPECT_EQ(Sample(page, "batch_bytes_sum" + labels), 100);
  EXPECT_EQ(Sample(page, "input_bytes_total" + labels), 90);
  EXPECT_EQ(Sample(page, "output_bytes_total" + labels), 16);
  EXPECT_EQ(Sample(page, "rows_total" + labels), 7);
  EXPECT_EQ(Sample(page, R"(rows_total{backend="cpu",method="Search"})"), 0);
  EXPECT_EQ(Sample(page, R"(rows_total{backend="cuda",method="Hash"})"), 0);
  EXPECT_EQ(Sample(page, R"(stage_duration_seconds_sum{stage="upload"})"), 1);
  EXPECT_EQ(Sample(page, R"(stage_duration_seconds_sum{stage="compute"})"), 2);
  EXPECT_EQ(Sample(page, R"(stage_duration_seconds_sum{stage="download"})"), 4);
  EXPECT_EQ(Sample(page, R"(cpu_fallbacks_total{reason="long_row"})"), 1);
}

TEST(MetricsTest, GaugesShowTheMomentOfTheScrape) {
  const Metrics metrics("");
  const SchedulerStats::Gpu gpu = {
      .info = {.index = 1, .used_bytes = 500}, .streams = 8, .busy_streams = 6};
  const std::string page = metrics.Render(
      {.scheduler = {.queue_bytes = 2, .queue_requests = 3, .unsent_bytes = 4, .gpus = {gpu}},
       .pattern_cache_bytes = 5});
  EXPECT_EQ(Sample(page, "queue_bytes"), 2);
  EXPECT_EQ(Sample(page, "queue_requests"), 3);
  EXPECT_EQ(Sample(page, "unsent_bytes"), 4);
  EXPECT_EQ(Sample(page, "pattern_cache_bytes"), 5);
  EXPECT_EQ(Sample(page, R"(cuda_streams{device="1"})"), 8);
  EXPECT_EQ(Sample(page, R"(cuda_streams_busy{device="1"})"), 6);
  EXPECT_EQ(Sample(page, R"(device_memory_bytes{device="1"})"), 500);
  EXPECT_EQ(Sample(page, R"(device_healthy{device="1"})"), 1);
}

}  // namespace
}  // namespace warpstring
