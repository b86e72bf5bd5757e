#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/bench/corpus.h"
#include "client/cli/bench/engine.h"

namespace warpstring::cli::bench {

// The requests, and what one pass over them gave.
struct Trial {
  Workload workload;
  std::vector<uint64_t> fingerprints;  // One for each request.
  Digest digest;
};

// Serializes the requests and has each answered once. Through shared memory, it also finds how
// large the output areas must be. A busy server is tried again; any other error ends the trial,
// and names the place in the file.
absl::StatusOr<Trial> RunTrial(const Target& target, const Operation& operation,
                               const Corpus& corpus, const Plan& plan,
                               const std::string& shm_socket);

}  // namespace warpstring::cli::bench
