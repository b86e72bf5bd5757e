#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "absl/functional/any_invocable.h"

namespace warpstring {

// Runs tasks in order on a thread of its own, and destroys them there. Destroying it waits for all
// of them. Thread-safe.
class Worker {
 public:
  using Task = absl::AnyInvocable<void()>;

  void Post(Task task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

 private:
  Task Next(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!posted_.wait(lock, stop, [this] { return !tasks_.empty(); })) return nullptr;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Task> tasks_;
  std::jthread thread_{[this](const std::stop_token& stop) {
    while (Task task = Next(stop)) task();
  }};
};

}  // namespace warpstring
