#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "kernels/core/spin.h"
#include "server/scheduler/job.h"

namespace warpstring {

// Sends each job to the back end that will finish it first, counting what it delays others. All its
// costs are the times that earlier jobs of the same operation and about the same size took here.
// Thread-safe.
//
// A new kind of job is tried on the GPU, and then on the CPU. After that the slower side gets one
// now and then, in case things have changed, and only so rarely that it costs 1% of the time. A
// trial is repeated at once if it wins, or if it may have lost only because that side was cold.
class Router {
 public:
  // How much of a back end a job would use at once. One that needs no lane of its own waits for
  // none.
  struct Demand {
    int lanes = 0;
    int of_lanes = 1;
  };

  struct Request {
    std::string_view key;
    int64_t weight = 0;
    int variant = 0;                // Whatever else changes the cost.
    std::array<Demand, 2> demands;  // By Placement.
  };

  struct Choice {
    Placement placement = Placement::kCuda;
    // Finite for a trial. After this long, what is left of it should go to the other side.
    absl::Duration patience = absl::InfiniteDuration();

    // For End.
    uint64_t kind = 0;
    double scale = 1;
    int lanes = 0;
    double own_share = 1;  // Of the time until its end, as other jobs take the rest.
    absl::Duration load;
  };

  Choice Choose(const Request& request);

  // Once for each choice. `time` is what the job would have taken alone, if it says anything about
  // its kind.
  void End(const Choice& choice, std::optional<absl::Duration> time);

 private:
  // The latest times of one kind of job on one side, each divided by its job's scale.
  class Samples {
   public:
    void Add(absl::Duration time) { times_[count_++ % times_.size()] = time; }
    int64_t count() const { return count_; }
    // The lower median, so that neither a cold start nor a stall decides. Zero if there is none.
    absl::Duration Typical() const;
    // The latest has the age 0. There must be one so old.
    absl::Duration Recent(int age) const { return times_[(count_ - 1 - age) % times_.size()]; }

   private:
    std::array<absl::Duration, 5> times_;
    int64_t count_ = 0;
  };

  struct Kind {
    std::array<Samples, 2> samples;
    int jobs_since_trial = 0;
    int64_t trials_in_a_row = 0;
    bool trial_running = false;
  };

  // The unfinished jobs on one side.
  struct Load {
    int jobs = 0;
    int lanes = 0;
    absl::Duration time;  // For which they would keep all lanes busy.
  };

  static bool TrialIsDue(const Kind& kind, int slower);

  BriefMutex mutex_;
  absl::flat_hash_map<uint64_t, Kind> kinds_;
  std::array<Load, 2> loads_;
};

}  // namespace warpstring
