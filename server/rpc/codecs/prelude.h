#pragma once

#include "absl/status/status.h"
#include "server/scheduler/job.h"

namespace warpstring {

// For a request whose job can only be made from the results of other jobs. They run one after
// another, under the call's deadline and cancellation.
class Prelude {
 public:
  virtual ~Prelude() = default;

  // Whether the jobs before the call's own have all ended.
  virtual bool done() const = 0;

  // Turns the job that the plan describes into the next one to run: once done(), the call's own.
  // The prelude must outlive that job.
  virtual void Direct(Job& job) = 0;

  // Takes the answer of a job before the call's own. An error ends the call.
  virtual absl::Status Take(Answer answer) = 0;
};

}  // namespace warpstring
