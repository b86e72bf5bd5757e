#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/app/options.h"
#include "server/backend/backend.h"

namespace warpstring {

struct Backends {
  std::unique_ptr<Backend> cpu;
  std::vector<std::unique_ptr<Backend>> gpus;
  std::unique_ptr<Backend> spare;  // For Scheduler::AddSpareLane; may be null.
};

// Opens what --backend asks for, and logs it. Only `cuda` fails for want of a GPU.
absl::StatusOr<Backends> OpenBackends(const ServerOptions& options);

}  // namespace warpstring
