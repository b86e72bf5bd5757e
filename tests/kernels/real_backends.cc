#include "server/backend/cpu_backend.h"
#include "server/backend/cuda_backend.h"
#include "tests/kernels/harness.h"

namespace warpstring {

// In "cuda_separate" each buffer is an allocation of its own, whose bounds memcheck can see.
std::vector<std::string> BackendNames(std::string_view /*suite*/) {
  return {"cpu", "cuda", "cuda_separate"};
}

absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(const std::string& name) {
  if (name == "cpu") return MakeCpuBackend({});
  CudaOptions options = {
      .devices = {0}, .streams = 1, .watchdog = absl::Minutes(5)};  // Sanitizers are slow.
  if (name == "cuda_separate") options.standing_batches = 0;
  auto gpus = MakeCudaBackends(options);
  if (!gpus.ok()) return gpus.status();
  return std::move(gpus->front());
}

}  // namespace warpstring
