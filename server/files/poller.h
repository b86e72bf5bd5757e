#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace warpstring {

// Calls a function twice a second, on a thread of its own. Destroying it waits for a call in
// progress.
class Poller {
 public:
  explicit Poller(std::function<void()> poll)
      : thread_([poll = std::move(poll)](const std::stop_token& stop) {
          while (Pause(stop)) poll();
        }) {}

 private:
  static bool Pause(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(500),
                                           [] { return false; });
    return !stop.stop_requested();
  }

  std::jthread thread_;
};

}  // namespace warpstring
