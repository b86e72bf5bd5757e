#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/state.h"
#include "kernels/transform/transform.h"
#include "server/scheduler/scheduler.h"

namespace warpstring {

class FakeClock final : public Clock {
 public:
  absl::Time Now() const override { return absl::FromUnixNanos(nanoseconds_); }
  void Advance(absl::Duration by) { nanoseconds_ += absl::ToInt64Nanoseconds(by); }

 private:
  std::atomic<int64_t> nanoseconds_ = 0;
};

// Stands in for either back end. It runs pieces on the CPU, once the test lets it.
class StagedBackend final : public Backend {
 public:
  // May change the finished pieces, and gives the batch's status.
  using Tamper = std::function<absl::Status(absl::Span<Piece* const>)>;

  StagedBackend(int lanes, int64_t batch_bytes) : lanes_(lanes), batch_bytes_(batch_bytes) {}

  int lanes() const override { return lanes_; }
  int64_t batch_bytes() const override { return batch_bytes_; }

  absl::Status Run(int /*lane*/, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& /*times*/) override {
    std::unique_lock lock(mutex_);
    ++batches_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return !held_; });
    const Tamper tamper = tamper_;
    lock.unlock();
    for (Piece* piece : pieces) operation.RunCpu(*piece);
    return tamper ? tamper(pieces) : absl::OkStatus();
  }

  void Hold(bool held) {
    const std::lock_guard lock(mutex_);
    held_ = held;
    changed_.notify_all();
  }

  void SetTamper(Tamper tamper) {
    const std::lock_guard lock(mutex_);
    tamper_ = std::move(tamper);
  }

  void AwaitBatches(int count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return batches_ >= count; });
  }

  int batches() {
    const std::lock_guard lock(mutex_);
    return batches_;
  }

 private:
  int lanes_;
  int64_t batch_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool held_ = false;
  int batches_ = 0;
  Tamper tamper_;
};

// Adds 1 to a counter, which its first job makes, and gives the sum as its row count.
class CountUp final : public StatefulOperation {
 public:
  CountUp(State& state, bool pays) : state_(state), pays_(pays) {}

  const std::string& key() const override { return key_; }
  State& state() const override { return state_; }
  int64_t spare_bytes() const override { return state_.memory == nullptr ? 1 : 0; }
  bool pays_on_gpu() const override { return pays_; }
  int64_t weight(bool /*on_gpu*/) const override { return 1; }
  void RunTurnsCuda(absl::Span<const Turn> /*turns*/, Workspace& /*workspace*/) const override {}

  void RunCpu(Piece& piece) const override {
    state_.changing = true;
    piece.outcome.row_count =
        static_cast<uint8_t>(state_.spare != nullptr ? (*state_.spare = 1) : ++*state_.memory);
  }

 private:
  const std::string key_ = "count up";
  State& state_;
  bool pays_;
};

class RecordingObserver final : public SchedulerObserver {
 public:
  void OnBatch(const BatchRecord& batch) override { rows += batch.finished_rows; }
  void OnDeviceFailure(const absl::Status& /*cause*/) override { ++device_failures; }
  void OnFallback(std::string_view reason) override {
    const std::lock_guard lock(mutex_);
    ++fallbacks_[std::string(reason)];
  }

  int fallbacks(const std::string& reason) {
    const std::lock_guard lock(mutex_);
    return fallbacks_[reason];
  }

  std::atomic<int64_t> rows = 0;
  std::atomic<int> device_failures = 0;

 private:
  std::mutex mutex_;
  std::map<std::string, int> fallbacks_;
};

// A submitted job. Its input is freed with the answer, so a sanitizer sees any later read, and a
// second answer throws.
class Call {
 public:
  Call(Scheduler& scheduler, const std::string& lines, std::shared_ptr<const Operation> operation,
       absl::Time deadline = absl::InfiniteFuture(), std::stop_source cancel = {},
       const char* cpu_reason = nullptr)
      : cancel_(std::move(cancel)) {
    auto promise = std::make_shared<std::promise<Answer>>();
    answer_ = promise->get_future();
    absl::StatusOr<Reservation> memory = scheduler.Admit(std::ssize(lines));
    if (!memory.ok()) {
      promise->set_value({.status = memory.status()});
      return;
    }
    auto input = std::make_shared<std::vector<char>>(lines.begin(), lines.end());
    scheduler.Submit({.operation = std::move(operation),
                      .input = Input::FromLines({input->data(), input->size()}),
                      .method = "Transform",
                      .deadline = deadline,
                      .cancel = cancel_.get_token(),
                      .memory = *std::move(memory),
                      .cpu_reason = cpu_reason},
                     [promise, input](Answer answer) {
                       *input = std::vector<char>();
                       promise->set_value(std::move(answer));
                     });
  }

  void Cancel() { cancel_.request_stop(); }
  bool answered() const {
    return answer_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  Answer Await() { return answer_.get(); }

  // The transformed rows, back to back, or else the error's code.
  std::string Text() {
    const Answer answer = Await();
    return answer.status.ok() ? answer.columns[kTransformData]
                              : absl::StatusCodeToString(answer.status.code());
  }

 private:
  std::stop_source cancel_;
  std::future<Answer> answer_;
};

}  // namespace warpstring
