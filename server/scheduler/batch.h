#pragma once

#include <vector>

#include "absl/status/status.h"
#include "server/backend/backend.h"
#include "server/scheduler/batcher.h"
#include "server/scheduler/observer.h"

namespace warpstring {

// The pieces that one lane runs together. They belong to that lane, so nothing here needs a lock.
struct Batch {
  // Afterwards each piece has its final outcome, or a reason to run again on the CPU. An error
  // means that the back end is broken for good.
  absl::Status Run(Backend& backend, int lane, Placement placement,
                   SchedulerObserver& observer) const;

  // Tells the observer of each piece that falls back, and hands the others to their jobs.
  void Collect(SchedulerObserver& observer) const;

  // The jobs that have a task in it.
  int requests() const;

  std::vector<Batcher::Task> tasks;  // Those of one job are neighbours.
  std::vector<Piece*> pieces;
};

}  // namespace warpstring
