#pragma once

#include <vector>

#include "kernels/pipeline/pipeline.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

// A step that may share its pass over the rows with the next. It keeps their sizes and never fails,
// so no error needs to tell the two apart.
class FusableStep : public Step {
 public:
  // One step that does this and then `next`, or null if there is none.
  virtual StepPtr FusedWith(const Step& next) const = 0;
};

// What runs for each step: null for one whose work a later one has taken over. So every step keeps
// its index.
std::vector<StepPtr> FuseSteps(std::vector<StepPtr> steps);

}  // namespace warpstring
