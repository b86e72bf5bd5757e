#include "server/rpc/fair_pool.h"

#include <algorithm>
#include <utility>

namespace warpstring {

FairPool::FairPool(int threads) : free_threads_(threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

FairPool::~FairPool() {
  const std::scoped_lock lock(mutex_);
  ending_ = true;
  changed_.notify_all();
}

void FairPool::Add(const void* client, Task task) {
  const std::scoped_lock lock(mutex_);
  auto found = std::ranges::find(clients_, client, &Client::key);
  if (found == clients_.end()) found = clients_.insert(clients_.end(), {.key = client});
  found->waiting.push_back(std::move(task));
  changed_.notify_one();
}

// A thread that ends a task looks for the next itself, so it need wake no other.
void FairPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    const auto client = std::ranges::find_if(clients_, [this](const Client& candidate) {
      return !candidate.waiting.empty() && (candidate.running == 0 || free_threads_ > 1);
    });
    if (client == clients_.end()) {
      if (ending_) return;
      changed_.wait(lock);
      continue;
    }
    Task task = std::move(client->waiting.front());
    client->waiting.pop_front();
    ++client->running;
    --free_threads_;
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    ++free_threads_;
    if (--client->running == 0 && client->waiting.empty()) {
      clients_.erase(client);
    } else {
      clients_.splice(clients_.end(), clients_, client);
    }
  }
}

}  // namespace warpstring
