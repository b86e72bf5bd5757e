#include "server/app/backends.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "server/log/log.h"

namespace warpstring {

absl::StatusOr<Backends> OpenBackends(const ServerOptions& options) {
  Backends backends{.cpu = MakeCpuBackend(options.cpu), .spare = MakeCpuBackend({.threads = 1})};
  if (options.backend != BackendChoice::kCpu) {
    auto gpus = MakeCudaBackends(options.cuda);
    if (gpus.ok()) {
      backends.gpus = *std::move(gpus);
    } else if (options.backend == BackendChoice::kCuda) {
      return absl::FailedPreconditionError(
          absl::StrCat("--backend cuda needs a GPU: ", gpus.status().message()));
    } else {
      LogInfo(absl::StrCat("not using a GPU: ", gpus.status().message()));
    }
  }
  if (backends.gpus.empty()) {
    LogInfo(absl::StrCat("running on the CPU with ", backends.cpu->lanes(), " threads"));
  }
  for (const std::unique_ptr<Backend>& gpu : backends.gpus) {
    const DeviceInfo device = gpu->device().value_or(DeviceInfo());
    LogInfo(absl::StrCat("running on GPU ", device.label(), " (", device.name, ") with ",
                         gpu->lanes(), " streams and up to ", device.max_bytes >> 20, " MiB"));
  }
  return backends;
}

}  // namespace warpstring
