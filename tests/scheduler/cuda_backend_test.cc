#include "server/backend/cuda_backend.h"

#include <thread>

#include "kernels/search/search.h"
#include "server/backend/cpu_backend.h"
#include "tests/scheduler/rig.h"
#include "tests/support/gpu.h"

namespace warpstring {
namespace {

// The real GPU behind the real scheduler, as two devices with little memory.
class CudaBackendTest : public testing::Test {
 protected:
  static constexpr int64_t kDeviceBytes = 48 << 20;

  void SetUp() override {
    auto gpu = MakeCudaBackends({.devices = {0, 0},
                                 .streams = 3,
                                 .batch_bytes = 64 << 10,
                                 .max_device_bytes = kDeviceBytes,
                                 .watchdog = absl::Minutes(5)});
    if (!gpu.ok()) return SkipOrFailWithoutGpu(gpu.status());
    scheduler_ = std::make_unique<Scheduler>(SchedulerOptions(), MakeCpuBackend({}),
                                             *std::move(gpu), observer_);
  }

  // A set whose table takes about `megabytes`, and in which `needle` is pattern 0.
  static std::shared_ptr<const Operation> SearchFor(const std::string& needle, int megabytes) {
    std::vector<std::string> literals = {needle};
    for (int i = 0; i < megabytes; ++i) {
      std::string& filler = literals.emplace_back(1024, static_cast<char>(i));
      for (int byte = 0; byte < 256; ++byte) filler[1 + byte] = static_cast<char>(byte);
    }
    const std::vector<std::string_view> views(literals.begin(), literals.end());
    return MakePipeline({},
                        MakeLiteralSearch(CompileLiterals(views, MatchKind::kOverlapping).value(),
                                          Report::kMatches));
  }

  void ExpectOneMatch(const std::shared_ptr<const Operation>& search, const std::string& needle,
                      uint32_t at) {
    const Answer answer = Call(*scheduler_, std::string(at, '.') + needle, search).Await();
    ASSERT_TRUE(answer.status.ok()) << answer.status;
    EXPECT_EQ(answer.execution.placement, Placement::kCuda);
    EXPECT_EQ(Values<uint32_t>(answer.columns[kSearchStarts]), absl::Span<const uint32_t>({at}));
  }

  RecordingObserver observer_;
  std::unique_ptr<Scheduler> scheduler_;
};

TEST_F(CudaBackendTest, RowTooLargeForTheDeviceRunsOnTheCpuAndTheGpuGoesOn) {
  const auto upper = MakePipeline({MakeAsciiUpper()}, MakeRowsOutput());
  const Answer large = Call(*scheduler_, std::string(kDeviceBytes / 2, 'a'), upper).Await();
  EXPECT_EQ(large.execution.placement, Placement::kCpu);
  EXPECT_TRUE(large.columns.at(kTransformData) == std::string(kDeviceBytes / 2, 'A'));
  EXPECT_EQ(observer_.fallbacks("device_memory"), 1);
  EXPECT_EQ(Call(*scheduler_, "a", upper).Await().execution.placement, Placement::kCuda);
}

TEST_F(CudaBackendTest, TablesMakeRoomForEachOther) {
  std::vector<std::shared_ptr<const Operation>> searches;
  searches.reserve(5);
  for (int i = 0; i < 5; ++i) searches.push_back(SearchFor("needle" + std::to_string(i), 16));
  for (int turn = 0; turn < 10; ++turn) {
    ExpectOneMatch(searches[turn % 5], "needle" + std::to_string(turn % 5), turn);
  }
}

TEST_F(CudaBackendTest, StreamsShareNewTablesAndKeepRequestsApart) {
  for (int set = 0; set < 4; ++set) {
    const std::string needle = "needle" + std::to_string(set);
    const auto search = SearchFor(needle, 4);
    std::vector<std::jthread> clients;
    clients.reserve(16);
    for (uint32_t client = 0; client < 16; ++client) {
      clients.emplace_back([&, client] {
        for (uint32_t i = 0; i < 10; ++i) ExpectOneMatch(search, needle, client * 3'000 + i);
      });
    }
  }
}

TEST_F(CudaBackendTest, PinnedMemoryIsReadAndWrittenInPlace) {
  constexpr int kRows = 400'000;
  constexpr size_t kInputBytes = size_t{kRows} * 5;
  std::vector<char> memory(3 * kInputBytes);
  for (size_t i = 0; i < kInputBytes; ++i) memory[i] = "line\n"[i % 5];
  const std::shared_ptr<void> pin = scheduler_->Pin(absl::MakeSpan(memory));
  ASSERT_NE(pin, nullptr);
  const auto promise = std::make_shared<std::promise<Answer>>();
  scheduler_->Submit({.operation = MakePipeline({MakeAsciiUpper()}, MakeRowsOutput()),
                      .input = Input::FromLines({memory.data(), kInputBytes}),
                      .output = absl::MakeSpan(memory).subspan(kInputBytes),
                      .input_pinned = true,
                      .output_pinned = true},
                     [promise](Answer answer) { promise->set_value(std::move(answer)); });
  const Answer answer = promise->get_future().get();
  ASSERT_TRUE(answer.status.ok()) << answer.status;
  EXPECT_EQ(answer.execution.placement, Placement::kCuda);
  const auto* offsets = reinterpret_cast<const int32_t*>(answer.placed[kTransformOffsets].data());
  for (int row = 0; row < kRows; ++row) {
    ASSERT_EQ(offsets[row + 1], 4 * (row + 1));
    ASSERT_EQ(std::string_view(answer.placed[kTransformData].data() + offsets[row], 4), "LINE");
  }
  const SchedulerStats stats = scheduler_->stats();
  EXPECT_EQ(stats.gpus.at(0).info.label() + " " + stats.gpus.at(1).info.label(), "0 0.1");
}

}  // namespace
}  // namespace warpstring
