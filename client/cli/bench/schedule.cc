#include "client/cli/bench/schedule.h"

#include <algorithm>
#include <cmath>

namespace warpstring::cli::bench {
namespace {

// A backlog is worked on for this fraction of the window's length after its end.
constexpr int kGraceDivisor = 20;
// A backlog may be billions long, so it enters the histogram in this many groups at most.
constexpr int64_t kBacklogGroups = 4096;

double Seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

Window::Window(const Plan& plan, Time origin)
    : plan_(plan),
      origin_(origin),
      replies_to_open_(plan.rate > 0 ? 1 : static_cast<int64_t>(plan.concurrency)),
      unsettled_threads_(plan.threads) {}

void Window::NoteReply(Time now) {
  if (replies_to_open_ > 0) {
    if (--replies_to_open_ == 0) start_ = std::max<Time>(now, origin_ + plan_.warm_up);
  }
}

Time Window::end() const {
  const Time start = start_;
  return start == Time::max() ? start : start + plan_.length;
}

void Timings::Merge(const Timings& other) {
  requests += other.requests;
  unsent += other.unsent;
  latency.Merge(other.latency);
  work_requests += other.work_requests;
  work_bytes += other.work_bytes;
}

std::optional<Ticket> Schedule::Take(Time now) {
  const Time due = plan_.rate > 0 ? DueTime(next_) : now;
  if (due > now || window_.settled() || HasGivenUp(now)) return std::nullopt;
  const Ticket ticket = {.number = next_, .due = due, .sent = now, .awaited = due < window_.end()};
  next_ += plan_.threads;
  if (ticket.awaited) ++awaited_;
  return ticket;
}

Time Schedule::NextDue() const {
  const bool more = plan_.rate > 0 && timings_.unsent == 0 && !window_.settled();
  return more ? DueTime(next_) : Time::max();
}

bool Schedule::Answer(const Ticket& ticket, size_t bytes, Time now) {
  window_.NoteReply(now);
  const double share = ShareInWindow(ticket, now);
  timings_.work_requests += share;
  timings_.work_bytes += share * static_cast<double>(bytes);
  if (!ticket.awaited) return false;
  --awaited_;
  // A closed loop sends nothing during a stall, so only the calls that it holds up can show it.
  if (plan_.rate > 0 ? ticket.sent < window_.start() : now <= window_.start()) return false;
  ++timings_.requests;
  timings_.latency.Add(now - ticket.due);
  return true;
}

void Schedule::Fail(const Ticket& ticket, Time now) {
  window_.NoteReply(now);
  if (ticket.awaited) --awaited_;
}

bool Schedule::IsOver(Time now) {
  if (!settled_ && awaited_ == 0 && now >= window_.end() &&
      (plan_.rate == 0 || DueTime(next_) >= window_.end() || HasGivenUp(now))) {
    if (HasGivenUp(now)) CountBacklog(now);
    settled_ = true;
    window_.NoteSettled();
  }
  return window_.settled();
}

Time Schedule::DueTime(uint64_t number) const {
  return window_.origin() +
         std::chrono::nanoseconds(std::llround(static_cast<double>(number) * 1e9 / plan_.rate));
}

bool Schedule::HasGivenUp(Time now) const {
  return plan_.rate > 0 && now - plan_.length / kGraceDivisor >= window_.end() &&
         DueTime(next_) < window_.end();
}

// In a closed loop the calls follow each other without a gap, so sharing each out over its time in
// flight is exact however few the window holds. At a fixed rate a growing queue would earn credit
// for work not yet done, so there a call counts when it ends.
double Schedule::ShareInWindow(const Ticket& ticket, Time now) const {
  const Time start = window_.start();
  if (now <= start) return 0;
  const Time end = start + plan_.length;
  if (plan_.rate > 0 || now == ticket.sent) return now <= end ? 1 : 0;
  return std::max(0.0, Seconds(std::min(now, end) - std::max(ticket.sent, start))) /
         Seconds(now - ticket.sent);
}

// Leaving these out would hide the worst of a stall.
void Schedule::CountBacklog(Time now) {
  const double calls = Seconds(window_.end() - DueTime(next_)) * plan_.rate;
  // The margin keeps a rounding error from adding the request that is due at the very end.
  const double own_calls = std::ceil(calls / static_cast<double>(plan_.threads) - 1e-6);
  timings_.unsent = std::max<int64_t>(1, std::llround(own_calls));
  const int64_t group = (timings_.unsent + kBacklogGroups - 1) / kBacklogGroups;
  for (int64_t i = 0; i < timings_.unsent; i += group) {
    timings_.latency.Add(now - DueTime(next_ + i * plan_.threads),
                         std::min(group, timings_.unsent - i));
  }
}

}  // namespace warpstring::cli::bench
