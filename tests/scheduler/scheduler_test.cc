#include "server/scheduler/scheduler.h"

#include <latch>
#include <random>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/scheduler/rig.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

using absl::StatusCode;

// Long enough that real time never matters.
constexpr absl::Duration kLong = absl::Hours(1000);

std::shared_ptr<const Operation> Upper() {
  return MakePipeline({MakeAsciiUpper()}, MakeRowsOutput());
}
std::shared_ptr<const Operation> Decode() {
  return MakePipeline({MakeHexDecode(false)}, MakeRowsOutput());
}

std::string Repeat(const std::string& text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

class SchedulerTest : public testing::Test {
 protected:
  static constexpr int64_t kBatchBytes = 30;

  void Start(const SchedulerOptions& options = {}, int lanes = 1, int gpu_count = 1) {
    auto cpu = std::make_unique<StagedBackend>(lanes, kBatchBytes);
    cpu_ = cpu.get();
    std::vector<std::unique_ptr<Backend>> gpus(gpu_count);
    for (std::unique_ptr<Backend>& gpu : gpus) {
      gpu = std::make_unique<StagedBackend>(lanes, gpu_batch_bytes_);
      other_gpu_ = std::exchange(gpu_, static_cast<StagedBackend*>(gpu.get()));
    }
    scheduler_ =
        std::make_unique<Scheduler>(options, std::move(cpu), std::move(gpus), observer_, clock_);
  }

  // Occupies the GPU's one lane until gpu_->Hold(false).
  Call Block() {
    gpu_->Hold(true);
    const int before = gpu_->batches();
    Call call(*scheduler_, "block", Upper());
    gpu_->AwaitBatches(before + 1);
    return call;
  }

  // As from shared memory to shared memory.
  Answer RunShared(const std::string& lines, size_t output_bytes) {
    const auto answer = std::make_shared<std::promise<Answer>>();
    scheduler_->Submit({.operation = Upper(),
                        .input = Input::FromLines(lines),
                        .output = absl::MakeSpan(output_).first(output_bytes)},
                       [answer](Answer given) { answer->set_value(std::move(given)); });
    return answer->get_future().get();
  }

  void Advance(absl::Duration by) {
    clock_.Advance(by);
    scheduler_->Tick();
  }

  void TearDown() override {
    if (scheduler_ == nullptr) return;
    const SchedulerStats stats = scheduler_->stats();
    EXPECT_EQ(stats.queue_requests, 0);
    EXPECT_EQ(stats.queue_bytes, 0);
    EXPECT_EQ(stats.unsent_bytes, 0);
    for (const SchedulerStats::Gpu& gpu : stats.gpus) EXPECT_EQ(gpu.busy_streams, 0);
  }

  std::vector<char> output_ = std::vector<char>(1000);
  FakeClock clock_;
  RecordingObserver observer_;
  StagedBackend* cpu_ = nullptr;
  StagedBackend* gpu_ = nullptr;
  StagedBackend* other_gpu_ = nullptr;
  int64_t gpu_batch_bytes_ = kBatchBytes;
  std::unique_ptr<Scheduler> scheduler_;
};

TEST_F(SchedulerTest, RequestsGatherWhileTheLaneIsBusy) {
  Start();
  Call block = Block();
  Call first(*scheduler_, "ab", Upper());
  Call other(*scheduler_, "61", Decode());
  Call second(*scheduler_, "c\nd", Upper());
  EXPECT_EQ(scheduler_->stats().queue_requests, 4);
  EXPECT_EQ(scheduler_->stats().gpus.at(0).busy_streams, 1);
  Advance(absl::Seconds(2));
  gpu_->Hold(false);

  EXPECT_EQ(block.Await().execution.run_time, absl::Seconds(2));
  const Answer answer = second.Await();
  EXPECT_EQ(answer.columns[kTransformData], "CD");
  EXPECT_EQ(answer.row_count, 2);
  EXPECT_EQ(answer.execution.batch_requests, 2);
  EXPECT_EQ(answer.execution.placement, Placement::kCuda);
  EXPECT_EQ(answer.execution.queue_time, absl::Seconds(2));
  EXPECT_EQ(first.Text(), "AB");
  EXPECT_EQ(other.Await().execution.batch_requests, 1);
  EXPECT_EQ(gpu_->batches(), 3);
}

TEST_F(SchedulerTest, IdleLaneWaitsForTheBatchDelay) {
  Start({.max_batch_delay = kLong});
  Call first(*scheduler_, "a", Upper());
  Advance(kLong - absl::Nanoseconds(1));
  Call second(*scheduler_, "b", Upper());
  Advance(absl::Nanoseconds(1));
  EXPECT_EQ(first.Await().execution.batch_requests, 2);
  EXPECT_EQ(second.Text(), "B");
}

TEST_F(SchedulerTest, LargeRequestIsCutAndJoinedInOrder) {
  Start({}, 4);
  std::string lines;
  for (int i = 0; i < 500; ++i) lines += "row" + std::to_string(i) + "\n";
  const Answer answer = Call(*scheduler_, lines, Upper()).Await();
  EXPECT_EQ(answer.columns[kTransformData],
            absl::StrReplaceAll(lines, {{"row", "ROW"}, {"\n", ""}}));
  EXPECT_EQ(Values<int32_t>(answer.columns[kTransformOffsets]).size(), 501);
  EXPECT_GT(gpu_->batches(), 100);
  EXPECT_EQ(observer_.rows, 500);
}

TEST_F(SchedulerTest, ErrorNamesTheFirstBadRowOfTheWholeRequestAndStopsTheRest) {
  Start({}, 4);
  const std::string lines = Repeat("61\n", 95) + Repeat("zz\n", 5'000);
  const absl::Status status = Call(*scheduler_, lines, Decode()).Await().status;
  EXPECT_THAT(status, FailsWith(StatusCode::kInvalidArgument, "BAD_ENCODING"));
  EXPECT_EQ(ContextOf(status).row, 95);
  EXPECT_LT(gpu_->batches(), 20);
}

TEST_F(SchedulerTest, WaitingJobIsAnsweredAtItsDeadlineAndNeverRuns) {
  Start();
  Call block = Block();
  Call call(*scheduler_, "a", Upper(), clock_.Now() + kLong);
  Advance(kLong - absl::Nanoseconds(1));
  EXPECT_FALSE(call.answered());
  Advance(absl::Nanoseconds(1));
  EXPECT_EQ(call.Text(), "DEADLINE_EXCEEDED");
  EXPECT_EQ(Call(*scheduler_, "late", Upper(), clock_.Now()).Text(), "DEADLINE_EXCEEDED");
  gpu_->Hold(false);
  EXPECT_EQ(block.Text(), "BLOCK");
  EXPECT_EQ(gpu_->batches(), 1);
}

TEST_F(SchedulerTest, TimerNoticesADeadlineByItself) {
  Start();
  Call block = Block();
  Call call(*scheduler_, "a", Upper(), clock_.Now() + absl::Milliseconds(1));
  clock_.Advance(absl::Milliseconds(1));
  EXPECT_EQ(call.Text(), "DEADLINE_EXCEEDED");
  gpu_->Hold(false);
  EXPECT_EQ(block.Text(), "BLOCK");
}

TEST_F(SchedulerTest, CancelledJobLeavesTheQueueAtOnce) {
  Start();
  Call block = Block();
  Call cancelled(*scheduler_, "a", Upper());
  Call neighbour(*scheduler_, "b", Upper());
  cancelled.Cancel();
  EXPECT_EQ(cancelled.Text(), "CANCELLED");
  EXPECT_EQ(scheduler_->stats().queue_bytes, 2 * Scheduler::kMinRequestBytes);

  const std::stop_source early;
  early.request_stop();
  EXPECT_EQ(Call(*scheduler_, "c", Upper(), absl::InfiniteFuture(), early).Text(), "CANCELLED");
  gpu_->Hold(false);
  EXPECT_EQ(neighbour.Await().execution.batch_requests, 1);
  EXPECT_EQ(block.Text(), "BLOCK");
}

TEST_F(SchedulerTest, RunningJobKeepsItsInputUntilItsPieceEndsAndStartsNoOther) {
  Start();
  gpu_->Hold(true);
  Call call(*scheduler_, Repeat("line\n", 100), Upper(), clock_.Now() + kLong);
  gpu_->AwaitBatches(1);
  call.Cancel();
  Advance(kLong);
  EXPECT_FALSE(call.answered());
  gpu_->Hold(false);
  EXPECT_EQ(call.Text(), "CANCELLED");
  EXPECT_EQ(gpu_->batches(), 1);
}

TEST_F(SchedulerTest, QueueIsBounded) {
  constexpr int64_t kQueueBytes = 2 * Scheduler::kMinRequestBytes;
  Start({.max_queue_bytes = kQueueBytes});
  Call block = Block();
  Call waiting(*scheduler_, "a", Upper());
  EXPECT_THAT(scheduler_->Admit(0).status(), FailsWith(StatusCode::kUnavailable, "QUEUE_FULL"));
  EXPECT_THAT(scheduler_->Admit(kQueueBytes + 1).status(),
              FailsWith(StatusCode::kResourceExhausted, "REQUEST_TOO_LARGE"));
  gpu_->Hold(false);
  EXPECT_EQ(block.Text() + waiting.Text(), "BLOCKA");
  EXPECT_TRUE(scheduler_->Admit(kQueueBytes).ok());
}

TEST_F(SchedulerTest, SizeLimitsHoldAcrossPieces) {
  Start({.max_row_bytes = 10, .max_response_bytes = 500});
  EXPECT_THAT(Call(*scheduler_, "a\n12345678901\n", Upper()).Await().status,
              FailsWith(StatusCode::kResourceExhausted, "ROW_TOO_LARGE"));
  EXPECT_EQ(Call(*scheduler_, Repeat("a\n", 100), Upper()).Text(), Repeat("A", 100));
  EXPECT_THAT(Call(*scheduler_, Repeat("a\n", 101), Upper()).Await().status,
              FailsWith(StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  const auto growing = MakePipeline(std::vector<StepPtr>(30, MakeHexEncode()), MakeRowsOutput());
  EXPECT_THAT(Call(*scheduler_, "a", growing).Await().status,
              FailsWith(StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
}

TEST_F(SchedulerTest, UnsentRepliesAreBounded) {
  Start({.max_unsent_bytes = 10});
  {
    const Answer unsent = Call(*scheduler_, "abc", Upper()).Await();
    EXPECT_EQ(scheduler_->stats().unsent_bytes, 7);
    EXPECT_THAT(Call(*scheduler_, "d", Upper()).Await().status,
                FailsWith(StatusCode::kUnavailable, "REPLIES_FULL"));
  }
  EXPECT_EQ(Call(*scheduler_, "d", Upper()).Text(), "D");
}

TEST_F(SchedulerTest, DeclinedPieceRunsOnTheCpuAndIsChargedOnce) {
  const std::string lines = Repeat("easy\n", 12) + "hard\n";
  Start({.max_response_bytes = int64_t{13} * 8});
  gpu_->SetTamper([](absl::Span<Piece* const> pieces) {
    for (Piece* piece : pieces) {
      if (piece->input.data().ends_with("hard\n")) piece->outcome.fallback_reason = "long_row";
    }
    return absl::OkStatus();
  });
  const Answer answer = Call(*scheduler_, lines, Upper()).Await();
  ASSERT_TRUE(answer.status.ok()) << answer.status;
  EXPECT_EQ(answer.columns[kTransformData], Repeat("EASY", 12) + "HARD");
  EXPECT_EQ(answer.execution.placement, Placement::kMixed);
  EXPECT_EQ(observer_.fallbacks("long_row"), 1);
  EXPECT_EQ(observer_.rows, 13);
}

TEST_F(SchedulerTest, JobThatIsKeptFromTheGpuCountsAsAFallback) {
  Start();
  const Answer answer = Call(*scheduler_, "a", Upper(), absl::InfiniteFuture(), {}, "why").Await();
  EXPECT_EQ(answer.columns[kTransformData], "A");
  EXPECT_EQ(answer.execution.placement, Placement::kCpu);
  EXPECT_EQ(gpu_->batches(), 0);
  EXPECT_EQ(observer_.fallbacks("why"), 1);
}

TEST_F(SchedulerTest, LackOfDeviceMemoryMovesOnlyThatBatch) {
  Start();
  gpu_->SetTamper([](auto /*pieces*/) { return absl::ResourceExhaustedError("full"); });
  EXPECT_EQ(Call(*scheduler_, "a", Upper()).Await().execution.placement, Placement::kCpu);
  EXPECT_EQ(observer_.fallbacks("device_memory"), 1);
  gpu_->SetTamper(nullptr);
  EXPECT_EQ(Call(*scheduler_, "a", Upper()).Await().execution.placement, Placement::kCuda);
  EXPECT_EQ(observer_.device_failures, 0);
}

TEST_F(SchedulerTest, DeviceFaultLosesNothingAndIsPermanent) {
  Start();
  gpu_->SetTamper([](absl::Span<Piece* const> pieces) {
    pieces.front()->outcome.columns[kTransformData] = "rubbish";
    return absl::InternalError("illegal address");
  });
  Call block = Block();
  Call waiting(*scheduler_, Repeat("line\n", 20), Upper());
  gpu_->Hold(false);
  EXPECT_EQ(block.Text(), "BLOCK");
  EXPECT_EQ(waiting.Text(), Repeat("LINE", 20));
  EXPECT_EQ(Call(*scheduler_, "a", Upper()).Await().execution.placement, Placement::kCpu);
  EXPECT_EQ(gpu_->batches(), 1);
  EXPECT_EQ(observer_.device_failures, 1);
  EXPECT_EQ(observer_.fallbacks("device_fault"), 5);
  EXPECT_FALSE(scheduler_->stats().gpus.at(0).healthy);
}

TEST_F(SchedulerTest, TwoGpusShareOneRequest) {
  Start({}, 1, 2);
  gpu_->Hold(true);
  other_gpu_->Hold(true);
  Call call(*scheduler_, Repeat("line\n", 50), Upper());
  for (StagedBackend* gpu : {gpu_, other_gpu_}) gpu->AwaitBatches(1);
  for (StagedBackend* gpu : {gpu_, other_gpu_}) gpu->Hold(false);
  EXPECT_EQ(call.Text(), Repeat("LINE", 50));
  EXPECT_EQ(cpu_->batches(), 0);
}

TEST_F(SchedulerTest, OneGpuGoesOnWhenTheOtherFails) {
  Start({}, 1, 2);
  gpu_->SetTamper([](auto /*pieces*/) { return absl::InternalError("illegal address"); });
  other_gpu_->Hold(true);
  Call call(*scheduler_, Repeat("line\n", 50), Upper());
  cpu_->AwaitBatches(1);
  other_gpu_->Hold(false);
  EXPECT_EQ(call.Text(), Repeat("LINE", 50));
  EXPECT_EQ(Call(*scheduler_, "a", Upper()).Await().execution.placement, Placement::kCuda);
  EXPECT_EQ(gpu_->batches(), 1);
  EXPECT_EQ(observer_.fallbacks("device_fault"), 1);
  EXPECT_TRUE(scheduler_->stats().gpus.at(0).healthy);
  EXPECT_FALSE(scheduler_->stats().gpus.at(1).healthy);
}

TEST_F(SchedulerTest, SmallJobPassesALargeOneThatHoldsEveryOtherLane) {
  gpu_batch_bytes_ = 160;
  Start({}, 3);
  std::latch release(1);
  gpu_->SetTamper([&](absl::Span<Piece* const> pieces) {
    if (pieces.front()->input.bytes() > 1) release.wait();
    return absl::OkStatus();
  });
  Call large(*scheduler_, Repeat("line\n", 500), Upper());
  gpu_->AwaitBatches(2);
  EXPECT_EQ(Call(*scheduler_, "a", Upper()).Text(), "A");
  EXPECT_EQ(gpu_->batches(), 3);
  release.count_down();
  EXPECT_EQ(large.Text(), Repeat("LINE", 500));
}

TEST_F(SchedulerTest, OtherLanesHelpOnlyOnceSmallJobsHaveWaited) {
  gpu_batch_bytes_ = 160;
  Start({}, 3);
  Call block = Block();
  Call first(*scheduler_, "a", Upper());
  Advance(absl::Microseconds(1));
  Call second(*scheduler_, "b", Upper());
  Advance(absl::Milliseconds(1));
  gpu_->AwaitBatches(2);
  gpu_->Hold(false);
  EXPECT_EQ(first.Await().execution.batch_requests, 2);
  EXPECT_EQ(block.Text() + second.Text(), "BLOCKB");
}

TEST_F(SchedulerTest, RoutingFindsTheFasterSideAndCutsASlowTrialShort) {
  Start({.route_by_cost = true});
  const auto taking = [this](absl::Duration time) {
    return [this, time](auto /*pieces*/) {
      clock_.Advance(time);
      return absl::OkStatus();
    };
  };
  gpu_->SetTamper(taking(absl::Milliseconds(1)));
  cpu_->SetTamper(taking(absl::Seconds(1)));
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(Call(*scheduler_, Repeat("line\n", 60), Upper()).Text(), Repeat("LINE", 60));
  }
  EXPECT_EQ(cpu_->batches(), 1);

  cpu_->SetTamper(taking(absl::Microseconds(1)));
  for (int i = 0; i < 20; ++i) EXPECT_EQ(Call(*scheduler_, "61", Decode()).Text(), "a");
  EXPECT_EQ(cpu_->batches(), 1 + 18);
}

TEST_F(SchedulerTest, WhatIsLeftOfATrialReachesTheGpuInFewBatches) {
  gpu_batch_bytes_ = 100 * kBatchBytes;
  Start({.route_by_cost = true});
  cpu_->SetTamper([this](auto /*pieces*/) {
    clock_.Advance(absl::Seconds(1));
    return absl::OkStatus();
  });
  std::string lines;
  std::string upper;
  for (int row = 1000; row < 1500; ++row) {
    absl::StrAppend(&lines, "row", row, "\n");
    absl::StrAppend(&upper, "ROW", row);
  }
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Call(*scheduler_, lines, Upper()).Text(), upper);

  const int before = gpu_->batches();
  const Answer trial = Call(*scheduler_, lines, Upper()).Await();
  EXPECT_EQ(trial.columns.at(kTransformData), upper);
  EXPECT_EQ(trial.execution.placement, Placement::kMixed);
  EXPECT_EQ(trial.execution.batch_requests, 1);
  EXPECT_EQ(cpu_->batches(), 1);
  EXPECT_LE(gpu_->batches() - before, 5);  // Of over a hundred pieces.
}

TEST_F(SchedulerTest, ResultInAClientsMemoryMayPassTheLimitOnReplies) {
  Start({.max_response_bytes = 500, .max_unsent_bytes = 500});
  const std::string lines = Repeat("line\n", 100);
  const Answer answer = RunShared(lines, 804);
  const absl::Span<char> data = answer.placed.at(kTransformData);
  EXPECT_EQ(std::string(data.begin(), data.end()), Repeat("LINE", 100));
  EXPECT_THAT(answer.quota->Take(501),
              FailsWith(StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  EXPECT_EQ(ContextOf(RunShared(lines, 803).status).needed, 804);
  EXPECT_THAT(RunShared(lines, 8).status,
              FailsWith(StatusCode::kResourceExhausted, "OUTPUT_TOO_SMALL"));
  // One piece that no amount of waiting makes room for.
  EXPECT_THAT(RunShared(std::string(600, 'a'), 804).status,
              FailsWith(StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
}

TEST_F(SchedulerTest, PiecesOfSharedRowsCountAgainstTheQueue) {
  Start({.max_queue_bytes = 16 << 10});
  EXPECT_TRUE(RunShared(Repeat("line\n", 100), 1000).status.ok());
  EXPECT_THAT(RunShared(Repeat("line\n", 1000), 1000).status,
              FailsWith(StatusCode::kResourceExhausted, "REQUEST_TOO_LARGE"));
}

TEST_F(SchedulerTest, HungGpuThatMayStillWriteToAClientFailsTheCall) {
  Start();
  gpu_->SetTamper([](absl::Span<Piece* const> pieces) {
    pieces.front()->outcome.placed_bytes = 1;
    return absl::DeadlineExceededError("hung");
  });
  EXPECT_THAT(RunShared("a", 100).status, FailsWith(StatusCode::kInternal, "DEVICE_HUNG"));
  EXPECT_TRUE(RunShared("a", 100).status.ok());
}

TEST_F(SchedulerTest, FailureOfBothBackEndsIsAnError) {
  Start();
  for (StagedBackend* backend : {cpu_, gpu_}) {
    backend->SetTamper([](auto /*pieces*/) { return absl::InternalError("broken"); });
  }
  EXPECT_THAT(Call(*scheduler_, "a", Upper()).Await().status,
              FailsWith(StatusCode::kUnavailable, "BACKEND_FAILED"));
}

TEST_F(SchedulerTest, DrainFinishesTheWork) {
  Start();
  Call block = Block();
  Call waiting(*scheduler_, "a", Upper());
  scheduler_->Drain();
  EXPECT_TRUE(scheduler_->Admit(1).ok());  // As an accepted call may need to, for its next job.
  gpu_->Hold(false);
  EXPECT_EQ(block.Text() + waiting.Text(), "BLOCKA");
}

TEST_F(SchedulerTest, DrainEndsTheBatchDelay) {
  Start({.max_batch_delay = kLong});
  Call call(*scheduler_, "a", Upper());
  scheduler_->Drain();
  EXPECT_EQ(call.Text(), "A");
}

TEST_F(SchedulerTest, DestructionAnswersWaitingJobs) {
  Start({.max_batch_delay = kLong});
  Call call(*scheduler_, "a", Upper());
  scheduler_.reset();
  EXPECT_EQ(call.Text(), "UNAVAILABLE");
}

TEST_F(SchedulerTest, EveryJobIsAnsweredOnceAmidCancelsDeadlinesAndFaults) {
  Start({}, 3);
  std::atomic<int> batches = 0;
  gpu_->SetTamper([&](auto /*pieces*/) {
    const int batch = ++batches;
    return batch > 3'000    ? absl::InternalError("lost")
           : batch % 7 == 0 ? absl::ResourceExhaustedError("full")
                            : absl::OkStatus();
  });
  std::vector<std::jthread> clients;
  clients.reserve(6);
  for (int seed = 0; seed < 6; ++seed) {
    clients.emplace_back([this, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < 600; ++i) {
        const std::string row = "client" + std::to_string(seed) + "call" + std::to_string(i);
        const int rows = static_cast<int>(random() % 12);
        const uint32_t fate = random() % 4;
        Call call(*scheduler_, Repeat(row + "\n", rows), Upper(),
                  fate == 0 ? clock_.Now() + absl::Microseconds(2) : absl::InfiniteFuture());
        if (random() % 2 == 0) std::this_thread::yield();
        if (fate == 1) call.Cancel();
        Advance(absl::Microseconds(1));
        const std::string right = Repeat(absl::AsciiStrToUpper(row), rows);
        EXPECT_THAT(call.Text(), testing::AnyOf(right, fate == 0   ? "DEADLINE_EXCEEDED"
                                                       : fate == 1 ? "CANCELLED"
                                                                   : right));
      }
    });
  }
  clients.clear();
  EXPECT_EQ(observer_.device_failures, 1);
  gpu_->SetTamper(nullptr);
}

}  // namespace
}  // namespace warpstring
