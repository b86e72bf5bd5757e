#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/bench/link.h"
#include "client/cli/bench/plan.h"
#include "client/cli/bench/reply.h"
#include "client/cli/bench/schedule.h"
#include "client/cli/bench/workload.h"

namespace warpstring::cli::bench {

// The server under load.
struct Target {
  std::vector<Connection> connections;
  std::chrono::nanoseconds timeout;  // For each call.
};

// Tells one thread what to send, and hears how it went. Only that thread calls it.
class Driver {
 public:
  virtual ~Driver() = default;

  // The next request, if one is due. Its number wraps round at the workload's size.
  virtual std::optional<Ticket> Take(Time now) = 0;
  // When to ask again, if no reply comes first.
  virtual Time NextDue() const { return Time::max(); }
  // Once for each ticket. The reply lasts until this returns.
  virtual void Finish(const Ticket& ticket, const absl::StatusOr<const Reply*>& reply,
                      Time now) = 0;
  // Whether to stop, once the calls in flight have ended.
  virtual bool IsOver(Time now) = 0;
};

// Runs plan.threads threads, one for each driver, with up to plan.concurrency calls in flight
// among them. Each thread sends its own requests and parses its own replies.
void Drive(const Target& target, const Workload& workload, const Plan& plan,
           const std::vector<Driver*>& drivers);

}  // namespace warpstring::cli::bench
