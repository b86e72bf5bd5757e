#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/core/state.h"
#include "server/backend/backend.h"

namespace warpstring {

// Backend::Run for a batch of operations on states, all of which live on this back end or nowhere
// yet. Every piece gets a final outcome: OK; ABORTED, if its state is lost; or another error, if
// its state is as it was. An error from the call itself means that the back end is broken for good.
absl::Status RunTurns(Backend& backend, int lane, absl::Span<const StatefulOperation::Turn> turns,
                      StageTimes& times);

}  // namespace warpstring
