#pragma once

// When requests are sent, and which of them count. The caller supplies the time.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "client/cli/bench/histogram.h"
#include "client/cli/bench/plan.h"

namespace warpstring::cli::bench {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

// Leave to send one request.
struct Ticket {
  uint64_t number = 0;  // Counts on through repeated passes over the file.
  Time due;
  Time sent;
  bool awaited = false;  // It was due before the window's end, so the run waits for it.
};

// The stretch of a run that is measured. The load starts before it and goes on after it, so neither
// filling nor draining the server's queues affects the figures. Thread-safe.
class Window {
 public:
  Window(const Plan& plan, Time origin);

  // The window opens after the warm-up, but not before the first calls have come back.
  void NoteReply(Time now);
  // A thread has all the replies that it awaits.
  void NoteSettled() { --unsettled_threads_; }

  Time origin() const { return origin_; }
  // Both are Time::max() until they are known.
  Time start() const { return start_; }
  Time end() const;
  bool settled() const { return unsettled_threads_ == 0; }

 private:
  const Plan plan_;
  const Time origin_;
  std::atomic<int64_t> replies_to_open_;
  std::atomic<Time> start_ = Time::max();
  std::atomic<size_t> unsettled_threads_;
};

struct Timings {
  void Merge(const Timings& other);

  int64_t requests = 0;  // Answered rightly, and timed.
  int64_t unsent = 0;    // Due in the window, but still in the backlog when the run ended.
  Histogram latency;     // Of both; for the unsent, the time that they had waited.
  // The work done within the window, where a call across its edge may count in part.
  double work_requests = 0;
  double work_bytes = 0;
};

// One thread's share of the load: every plan.threads-th request.
class Schedule {
 public:
  Schedule(const Plan& plan, Window& window, size_t thread)
      : plan_(plan), window_(window), next_(thread) {}

  // The next request, if it is due. Call it only when there is room for another call in flight.
  std::optional<Ticket> Take(Time now);
  // When Take will next have one at a fixed rate, and otherwise Time::max().
  Time NextDue() const;

  // Each ticket ends in one of these. Answer says whether the call was timed.
  bool Answer(const Ticket& ticket, size_t bytes, Time now);
  void Fail(const Ticket& ticket, Time now);

  // Whether all threads may stop. Call it every few milliseconds at least.
  bool IsOver(Time now);

  const Timings& timings() const { return timings_; }

 private:
  Time DueTime(uint64_t number) const;
  bool HasGivenUp(Time now) const;
  double ShareInWindow(const Ticket& ticket, Time now) const;
  void CountBacklog(Time now);

  const Plan plan_;
  Window& window_;
  uint64_t next_;
  int64_t awaited_ = 0;
  bool settled_ = false;
  Timings timings_;
};

}  // namespace warpstring::cli::bench
