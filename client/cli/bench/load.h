#pragma once

#include "client/cli/bench/corpus.h"
#include "client/cli/bench/engine.h"
#include "client/cli/bench/results.h"
#include "client/cli/bench/trial.h"

namespace warpstring::cli::bench {

// Sends the trial's requests round and round as the plan says, and holds each reply to the trial's.
// A call that fails is counted, and not repeated.
Results RunLoad(const Target& target, const Corpus& corpus, const Trial& trial, const Plan& plan);

}  // namespace warpstring::cli::bench
