// Everything that can happen to the scheduler, from many threads at once and in real time. It is
// written for ThreadSanitizer, so the threads share no lock of the test's that would hide a race.

#include <chrono>
#include <cstdlib>
#include <deque>
#include <random>
#include <thread>

#include "absl/strings/ascii.h"
#include "server/backend/cpu_backend.h"
#include "tests/scheduler/rig.h"

namespace warpstring {
namespace {

void Dawdle(uint32_t dice) {
  if (dice % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds(dice % 300));
}

// Dawdles, declines pieces, runs out of memory, and fails for good after some batches.
class ShakyGpu final : public Backend {
 public:
  ShakyGpu(uint32_t seed, int lanes, int lifetime) : batches_left_(lifetime) {
    for (int lane = 0; lane < lanes; ++lane) dice_.emplace_back(seed + lane);
  }

  int lanes() const override { return static_cast<int>(dice_.size()); }
  int64_t batch_bytes() const override { return 200; }

  absl::Status Run(int lane, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& /*times*/) override {
    std::mt19937& dice = dice_[lane];
    Dawdle(dice());
    if (batches_left_.fetch_sub(1, std::memory_order_relaxed) <= 0) {
      return absl::InternalError("an illegal address");
    }
    if (dice() % 10 == 0) return absl::ResourceExhaustedError("full");
    const bool may_decline = dynamic_cast<const StatefulOperation*>(&operation) == nullptr;
    for (Piece* piece : pieces) {
      if (may_decline && dice() % 10 == 0) {
        piece->outcome.fallback_reason = "long_row";
      } else {
        operation.RunCpu(*piece);
      }
    }
    return absl::OkStatus();
  }

 private:
  std::vector<std::mt19937> dice_;
  std::atomic<int> batches_left_;
};

// A job of rows, with all that must outlive it.
struct Flight {
  std::vector<char> input;  // Freed with the answer, so a sanitizer sees any later read.
  std::string expected;
  std::string output;
  bool may_expire = false;
  bool may_be_cancelled = false;
  std::stop_source cancel;
  std::promise<void> landed;  // A second answer throws.
  absl::Status status;
};

class Storm {
 public:
  static constexpr int kClients = 6;
  static constexpr int kJobsOfAClient = 60;

  explicit Storm(uint32_t seed) : seed_(seed) {
    std::mt19937 dice(seed);
    const int lanes = 1 + static_cast<int>(dice() % 4);
    std::vector<std::unique_ptr<Backend>> gpus(seed % 3);
    for (std::unique_ptr<Backend>& gpu : gpus) {
      gpu = std::make_unique<ShakyGpu>(dice(), lanes, dice() % 400);
    }
    const SchedulerOptions options = {
        .max_queue_bytes = Scheduler::kMinRequestBytes * (dice() % 2 == 0 ? 24 : 1000),
        .max_batch_delay = absl::Microseconds(dice() % 2 == 0 ? 0 : 200),
        .route_by_cost = dice() % 2 == 0};
    scheduler_ = std::make_unique<Scheduler>(
        options, MakeCpuBackend({.threads = seed % 4 == 0 ? 8 : 2, .batch_bytes = 100}),
        std::move(gpus), observer_);
    scheduler_->AddSpareLane(MakeCpuBackend({.threads = 1, .batch_bytes = 100}));
  }

  // In half of the storms the scheduler ends while jobs still wait.
  void Rage() {
    {
      const std::jthread watcher([this](const std::stop_token& stop) { Watch(stop); });
      std::vector<std::jthread> threads;
      threads.reserve(kClients + 1);
      for (int client = 0; client < kClients; ++client) {
        threads.emplace_back([this, client] { Send(client); });
      }
      threads.emplace_back([this] { Count(); });
    }
    if (seed_ % 2 == 0) {
      scheduler_->Drain();
      for (std::deque<Flight>& flights : flights_) {
        for (Flight& flight : flights) flight.landed.get_future().wait();
      }
      const SchedulerStats stats = scheduler_->stats();
      EXPECT_EQ(stats.queue_requests + stats.queue_bytes + stats.unsent_bytes, 0);
    }
    scheduler_.reset();
  }

  void Check(std::map<absl::StatusCode, int>& outcomes) {
    for (int client = 0; client < kClients; ++client) {
      EXPECT_EQ(accounts_[client].queue.held() + accounts_[client].unsent.held(), 0);
      for (const Flight& flight : flights_[client]) {
        ++outcomes[flight.status.code()];
        EXPECT_TRUE(flight.input.empty()) << "a job was never answered";
        EXPECT_TRUE(flight.status.ok()                        ? flight.output == flight.expected
                    : absl::IsCancelled(flight.status)        ? flight.may_be_cancelled
                    : absl::IsDeadlineExceeded(flight.status) ? flight.may_expire
                                                              : absl::IsUnavailable(flight.status))
            << flight.status;
      }
    }
  }

  int device_failures() const { return observer_.device_failures; }

 private:
  void Send(int client) {
    std::mt19937 dice(seed_ * 100 + client);
    std::vector<std::jthread> cancellers;
    for (int job = 0; job < kJobsOfAClient; ++job) {
      Dawdle(dice());
      absl::StatusOr<Admission> room = scheduler_->Admit(&accounts_[client], 1);
      if (!room.ok()) continue;
      Flight& flight = flights_[client].emplace_back();
      const bool upper = dice() % 2 == 0;
      for (uint32_t rows = 1 + dice() % (dice() % 4 == 0 ? 80 : 3); rows > 0; --rows) {
        const std::string row = "Row" + std::to_string(dice());
        flight.input.insert(flight.input.end(), row.begin(), row.end());
        flight.input.push_back('\n');
        flight.expected += upper ? absl::AsciiStrToUpper(row) : absl::AsciiStrToLower(row);
      }
      flight.may_expire = dice() % 5 == 0;
      flight.may_be_cancelled = dice() % 5 == 0;
      if (flight.may_be_cancelled) {
        cancellers.emplace_back([cancel = flight.cancel, delay = dice()]() mutable {
          Dawdle(delay);
          cancel.request_stop();
        });
      }
      const absl::Time soon = scheduler_->clock().Now() + absl::Microseconds(dice() % 3000);
      auto share = std::make_shared<Reservation>(std::move(room->share));
      scheduler_->Submit(
          {.operation =
               MakePipeline({upper ? MakeAsciiUpper() : MakeAsciiLower()}, MakeRowsOutput()),
           .input = Input::FromLines({flight.input.data(), flight.input.size()}),
           .method = "Transform",
           .deadline = flight.may_expire ? soon : absl::InfiniteFuture(),
           .cancel = flight.cancel.get_token(),
           .memory = std::move(room->memory)},
          [&flight, share](Answer answer) {
            flight.input = std::vector<char>();
            flight.status = answer.status;
            if (answer.status.ok()) flight.output = answer.columns[kTransformData];
            answer = {};
            share->Release();
            flight.landed.set_value();
          },
          &accounts_[client]);
    }
  }

  // A state counts without a gap until it is lost.
  void Count() {
    State state;
    int count = 0;
    for (int job = 0; job < kJobsOfAClient; ++job) {
      const Answer answer = Call(*scheduler_, "", std::make_shared<CountUp>(state, true)).Await();
      if (absl::IsAborted(answer.status)) return;
      if (answer.status.ok()) {
        EXPECT_EQ(answer.row_count, ++count);
      } else {
        EXPECT_TRUE(absl::IsUnavailable(answer.status)) << answer.status;
      }
    }
  }

  void Watch(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_GE(scheduler_->stats().queue_requests, 0);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  const uint32_t seed_;
  RecordingObserver observer_;
  Account accounts_[kClients];
  std::deque<Flight> flights_[kClients];
  std::unique_ptr<Scheduler> scheduler_;
};

TEST(SchedulerThreadsTest, EveryJobGetsOneRightAnswerAmidCancelsDeadlinesFaultsAndShutdown) {
  const char* wanted = std::getenv("WARPSTRING_STORMS");
  const uint32_t storms = wanted != nullptr ? std::stoul(wanted) : 12;
  std::map<absl::StatusCode, int> outcomes;
  int device_failures = 0;
  for (uint32_t seed = 0; seed < storms; ++seed) {
    SCOPED_TRACE(seed);
    Storm storm(seed);
    storm.Rage();
    storm.Check(outcomes);
    device_failures += storm.device_failures();
  }
  EXPECT_GT(outcomes[absl::StatusCode::kOk], 0);
  EXPECT_GT(outcomes[absl::StatusCode::kCancelled], 0);
  EXPECT_GT(outcomes[absl::StatusCode::kDeadlineExceeded], 0);
  EXPECT_GT(device_failures, 0);
}

}  // namespace
}  // namespace warpstring
