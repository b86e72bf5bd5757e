#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace warpstring {

// Threads that run the tasks of clients in turn. No client gets the last free one for a second
// task, so one with many long tasks delays nobody else. Thread-safe.
class FairPool {
 public:
  using Task = absl::AnyInvocable<void()>;

  explicit FairPool(int threads);
  FairPool(const FairPool&) = delete;
  FairPool& operator=(const FairPool&) = delete;
  ~FairPool();  // Runs what is left.

  // `client` is only compared.
  void Add(const void* client, Task task);

 private:
  struct Client {
    const void* key = nullptr;
    std::deque<Task> waiting;
    int running = 0;
  };

  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Client> clients_;  // Those with tasks, in the order of their turns.
  int free_threads_;
  bool ending_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace warpstring
