#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace warpstring {

// Items on their way to something that has a lock. Only the thread that finds the inbox empty takes
// that lock, and it delivers all that has gathered by then. The others go on at once, and what the
// lock guards stays in one core's cache. The items bring their own links. Thread-safe.
template <typename T, T* T::* kLink>
class Inbox {
 public:
  // True if the caller must now call Deliver. If not, the inbox may end as soon as the item has.
  [[nodiscard]] bool Post(std::unique_ptr<T> owned) {
    T* const item = owned.release();
    T* older = newest_.load(std::memory_order_relaxed);
    do {
      item->*kLink = older;
    } while (!newest_.compare_exchange_weak(older, item));
    return older == nullptr;
  }

  // Hands over each item, the oldest first. Calls keep that order only if they share a lock.
  template <typename Receive>
  void Deliver(const Receive& receive) {
    T* oldest = nullptr;
    for (T* item = newest_.exchange(nullptr); item != nullptr;) {
      T* const older = std::exchange(item->*kLink, oldest);
      oldest = std::exchange(item, older);
    }
    while (oldest != nullptr) receive(std::unique_ptr<T>(std::exchange(oldest, oldest->*kLink)));
  }

 private:
  alignas(64) std::atomic<T*> newest_ = nullptr;  // In a cache line of its own.
};

}  // namespace warpstring
