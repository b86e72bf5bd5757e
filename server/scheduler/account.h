#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <tuple>

#include "kernels/core/budget.h"

namespace warpstring {

// The rule by which clients share every limit: one that holds `held` may take more only if a
// seventh of that stays free. So a lone client can fill seven eighths, the more a client holds the
// sooner it is refused, and one that holds nothing may take all that is left.
inline bool WithinShare(int64_t held, int64_t free_after) {
  return free_after >= 0 && held <= 7 * free_after;
}

// What one client holds of a limit. It only counts; WithinShare judges. Thread-safe.
class Share {
 public:
  void Add(int64_t bytes) { std::ignore = held_.TryTake(bytes); }
  void Remove(int64_t bytes) { held_.Give(bytes); }

  Reservation Hold(int64_t bytes) {
    Add(bytes);
    return {held_, bytes};
  }

  int64_t held() const { return held_.used(); }

 private:
  Budget held_{std::numeric_limits<int64_t>::max()};
};

// One client, to all that is shared fairly. It must outlive whatever is charged to it. Where a
// pointer to one is null, the work takes turns as one client's, and no share applies.
struct Account {
  Share queue;
  Share unsent;
  Share bit_memory;

  // Its latest run of requests that the queue refused: how many, and the smallest of them.
  std::atomic<int> refusals = 0;
  std::atomic<int64_t> least_refused_bytes = 0;

  int pieces_on_cpu = 0;  // That are running. Under the scheduler's lock.
};

// A request's room in the queue, and the same in its client's share.
struct Admission {
  Reservation memory;
  Reservation share;
};

}  // namespace warpstring
