#pragma once

#include <cstdint>
#include <memory>

#include "server/backend/backend.h"

namespace warpstring {

struct CpuOptions {
  int threads = 0;  // 0 means one for each core that the process may use.
  // Small enough that a piece and its intermediate results stay in a core's cache.
  int64_t batch_bytes = int64_t{256} << 10;
};

std::unique_ptr<Backend> MakeCpuBackend(const CpuOptions& options);

}  // namespace warpstring
