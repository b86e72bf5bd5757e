#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/core/operation.h"

namespace warpstring {

class Step;
class Stage;

using StepPtr = std::shared_ptr<const Step>;
using StagePtr = std::shared_ptr<const Stage>;

// An operation that passes the rows through at most kMaxSteps steps and then gives them to `last`.
// An error that a row causes in a step carries the step's index in `steps`.
std::shared_ptr<const Operation> MakePipeline(const std::vector<StepPtr>& steps, StagePtr last);

}  // namespace warpstring
