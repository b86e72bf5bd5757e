// Jobs whose state is tied to a device.

#include "kernels/core/state.h"

#include "tests/scheduler/rig.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

// Its memory is full while `full` is set, and too small for more than `most_pieces` at once.
class CrampedGpu final : public Backend {
 public:
  int lanes() const override { return 1; }
  int64_t batch_bytes() const override { return 100; }

  absl::StatusOr<std::shared_ptr<char>> AllocateState(int lane, int64_t bytes) override {
    if (full) return absl::ResourceExhaustedError("full");
    return Backend::AllocateState(lane, bytes);
  }

  absl::Status Run(int lane, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& times) override {
    if (std::ssize(pieces) > most_pieces) return absl::ResourceExhaustedError("full");
    return staged.Run(lane, operation, pieces, times);
  }

  std::atomic<bool> full = false;
  std::atomic<int> most_pieces = 100;
  StagedBackend staged{1, 100};
};

class StateTest : public testing::Test {
 protected:
  void Start(int gpu_count, const SchedulerOptions& options = {}) {
    auto cpu = std::make_unique<StagedBackend>(1, 100);
    cpu_ = cpu.get();
    std::vector<std::unique_ptr<Backend>> gpus(gpu_count);
    for (std::unique_ptr<Backend>& gpu : gpus) {
      gpu = std::make_unique<CrampedGpu>();
      gpus_.push_back(static_cast<CrampedGpu*>(gpu.get()));
    }
    scheduler_ = std::make_unique<Scheduler>(options, std::move(cpu), std::move(gpus), observer_);
  }

  Call Count(int state, bool pays = true) {
    return {*scheduler_, "", std::make_shared<CountUp>(states_[state], pays)};
  }

  RecordingObserver observer_;
  StagedBackend* cpu_ = nullptr;
  std::vector<CrampedGpu*> gpus_;
  std::unique_ptr<Scheduler> scheduler_;
  State states_[4];
};

TEST_F(StateTest, EachStateStaysOnItsOwnGpu) {
  Start(2);
  for (int turn = 1; turn <= 20; ++turn) {
    ASSERT_EQ(Count(0).Await().row_count, turn);
    if (turn <= 5) {
      ASSERT_EQ(Count(1).Await().row_count, turn);
    }
  }
  EXPECT_EQ(gpus_[0]->staged.batches(), 20);
  EXPECT_EQ(gpus_[1]->staged.batches(), 5);
  EXPECT_EQ(cpu_->batches(), 0);
}

TEST_F(StateTest, StatesShareABatchAndTakeTurnsWithOtherJobs) {
  Start(1);
  gpus_[0]->staged.Hold(true);
  Call first = Count(0);
  gpus_[0]->staged.AwaitBatches(1);
  Call calls[] = {Count(1), Count(2), Count(3)};
  Call rows(*scheduler_, "a", MakePipeline({MakeAsciiUpper()}, MakeRowsOutput()));
  gpus_[0]->staged.Hold(false);
  for (Call& call : calls) EXPECT_EQ(call.Await().execution.batch_requests, 3);
  EXPECT_EQ(rows.Text(), "A");
  EXPECT_EQ(first.Await().row_count, 1);
}

TEST_F(StateTest, RoutingByCostAsksOnlyAtTheFirstJob) {
  Start(1, {.route_by_cost = true});
  EXPECT_EQ(Count(0, false).Await().execution.placement, Placement::kCpu);
  EXPECT_EQ(Count(0, true).Await().execution.placement, Placement::kCpu);
  EXPECT_EQ(Count(1, true).Await().execution.placement, Placement::kCuda);
  EXPECT_EQ(Count(1, false).Await().execution.placement, Placement::kCuda);
}

TEST_F(StateTest, AFailedGpuLosesRunningWaitingAndIdleStatesAndRerunsNone) {
  Start(1);
  for (int state = 0; state < 3; ++state) ASSERT_EQ(Count(state).Await().row_count, 1);
  StagedBackend& gpu = gpus_[0]->staged;
  gpu.SetTamper([](auto) { return absl::InternalError("a kernel trapped"); });
  gpu.Hold(true);
  Call running = Count(0);
  gpu.AwaitBatches(4);
  Call waiting = Count(1);
  gpu.Hold(false);
  const auto is_lost = FailsWith(absl::StatusCode::kAborted, "BUFFER_LOST");
  EXPECT_THAT(running.Await().status, is_lost);
  EXPECT_THAT(waiting.Await().status, is_lost);
  EXPECT_TRUE(states_[2].lost());
  EXPECT_THAT(Count(2).Await().status, is_lost);
  EXPECT_EQ(cpu_->batches(), 0);
  EXPECT_EQ(Count(3).Await().execution.placement, Placement::kCpu);
  EXPECT_EQ(scheduler_->stats().queue_requests, 0);
}

TEST_F(StateTest, ALackOfMemoryLosesOnlyAStateThatHadBegunToChange) {
  Start(1);
  CrampedGpu& gpu = *gpus_[0];
  const auto is_refused = FailsWith(absl::StatusCode::kUnavailable, "OUT_OF_MEMORY");
  gpu.full = true;
  EXPECT_THAT(Count(0).Await().status, is_refused);
  gpu.full = false;
  EXPECT_EQ(Count(0).Await().row_count, 1);
  gpu.most_pieces = 0;
  EXPECT_THAT(Count(0).Await().status, is_refused);

  // Jobs that do not fit together run one by one.
  gpu.most_pieces = 1;
  gpu.staged.Hold(true);
  Call first = Count(0);
  gpu.staged.AwaitBatches(2);
  Call calls[] = {Count(1), Count(2)};
  gpu.staged.Hold(false);
  EXPECT_EQ(first.Await().row_count, 2);
  for (Call& call : calls) EXPECT_EQ(call.Await().row_count, 1);

  gpu.staged.SetTamper([](auto) { return absl::ResourceExhaustedError("in mid-launch"); });
  EXPECT_THAT(Count(0).Await().status, FailsWith(absl::StatusCode::kAborted, "BUFFER_LOST"));
  gpu.staged.SetTamper(nullptr);
  EXPECT_THAT(Count(0).Await().status, FailsWith(absl::StatusCode::kAborted, "BUFFER_LOST"));
  EXPECT_EQ(Count(1).Await().row_count, 2);
  EXPECT_EQ(cpu_->batches(), 0);
}

}  // namespace
}  // namespace warpstring
