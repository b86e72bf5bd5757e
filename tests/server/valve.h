#pragma once

#include <condition_variable>
#include <mutex>

namespace warpstring {

// Holds up the threads that pass through it, for as long as a test keeps it shut.
class Valve {
 public:
  void Shut() { Set(false); }
  void Open() { Set(true); }

  void Pass() {
    std::unique_lock lock(mutex_);
    ++arrivals_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return open_; });
  }

  void AwaitArrivals(int count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return arrivals_ >= count; });
  }

  int arrivals() const {
    const std::scoped_lock lock(mutex_);
    return arrivals_;
  }

 private:
  void Set(bool open) {
    const std::scoped_lock lock(mutex_);
    open_ = open;
    changed_.notify_all();
  }

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool open_ = true;
  int arrivals_ = 0;
};

}  // namespace warpstring
