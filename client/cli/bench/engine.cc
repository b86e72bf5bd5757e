#include "client/cli/bench/engine.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <thread>
#include <utility>

namespace warpstring::cli::bench {
namespace {

// How often a waiting thread looks for the end of the run and for calls past their time.
constexpr std::chrono::milliseconds kTick{10};
// gRPC's waits overshoot, which would count as the server's latency. So a thread polls for this
// long before a request is due.
constexpr std::chrono::milliseconds kPollTime{3};

class Worker {
 public:
  Worker(const Target& target, const Workload& workload, const Plan& plan, size_t thread,
         Driver& driver)
      : workload_(workload),
        timeout_(target.timeout),
        driver_(driver),
        reply_(workload, plan.transport == Transport::kStream),
        tickets_(plan.concurrency) {
    const bool streamed = plan.transport == Transport::kStream;
    for (size_t slot = 0; slot < plan.concurrency; ++slot) {
      // A stream belongs to one thread.
      if ((streamed ? slot % plan.connections : slot) % plan.threads == thread) {
        slots_.push_back(slot);
      }
    }
    idle_.assign(slots_.begin(), slots_.end());
    Link::Setup setup = {
        .connections = target.connections,
        .wire = workload.wire(),
        .on_reply = [this](size_t slot, const auto& bytes) { OnReply(slot, bytes); }};
    setup.connections.resize(plan.connections);
    link_ = streamed ? Link::Streaming(std::move(setup))
                     : Link::Unary(std::move(setup), UnaryMethod(workload.operation()));
  }

  void Run() {
    Time next_tick = Clock::now() + kTick;
    while (true) {
      const Time now = SendWhatIsDue();
      if (driver_.IsOver(now) && idle_.size() == slots_.size()) return;
      if (now >= next_tick) {
        CancelOverdue(now);
        next_tick = now + kTick;
      }
      const Time due = idle_.empty() ? Time::max() : driver_.NextDue();
      const Time wake = std::min<Time>(next_tick, due - kPollTime);
      if (!link_->Poll(wake - now) && wake <= now) std::this_thread::yield();
    }
  }

 private:
  // Returns the time.
  Time SendWhatIsDue() {
    while (true) {
      const Time now = Clock::now();
      if (idle_.empty()) return now;
      const size_t slot = idle_.front();
      tickets_[slot] = driver_.Take(now);
      if (!tickets_[slot].has_value()) return now;
      idle_.pop_front();
      link_->Send(slot, workload_.Request(tickets_[slot]->number % workload_.size()),
                  workload_.Suffix(slot));
    }
  }

  // This serves for a stream's messages too, and spares each call the cost of a timer.
  void CancelOverdue(Time now) {
    for (const size_t slot : slots_) {
      if (tickets_[slot].has_value() && now - tickets_[slot]->sent > timeout_) link_->Cancel(slot);
    }
  }

  void OnReply(size_t slot, const absl::StatusOr<Link::Bytes*>& bytes) {
    absl::Status status = bytes.ok() ? reply_.Parse(**bytes) : bytes.status();
    const Time now = Clock::now();
    const Ticket ticket = *std::exchange(tickets_[slot], std::nullopt);
    if (now - ticket.sent > timeout_) {
      status = absl::DeadlineExceededError("the server did not answer within --timeout");
    }
    if (status.ok()) {
      driver_.Finish(ticket, &reply_, now);
    } else {
      driver_.Finish(ticket, status, now);
    }
    idle_.push_back(slot);
  }

  const Workload& workload_;
  const std::chrono::nanoseconds timeout_;
  Driver& driver_;
  Reply reply_;
  std::vector<std::optional<Ticket>> tickets_;  // By slot.
  std::vector<size_t> slots_;                   // Those of this thread.
  std::deque<size_t> idle_;                     // Taken in turn, so that all connections are used.
  std::unique_ptr<Link> link_;
};

}  // namespace

void Drive(const Target& target, const Workload& workload, const Plan& plan,
           const std::vector<Driver*>& drivers) {
  std::vector<std::jthread> threads;
  threads.reserve(drivers.size());
  for (size_t thread = 0; thread < drivers.size(); ++thread) {
    threads.emplace_back(
        [&, thread] { Worker(target, workload, plan, thread, *drivers[thread]).Run(); });
  }
}

}  // namespace warpstring::cli::bench
