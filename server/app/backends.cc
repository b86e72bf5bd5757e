#include "server/app/backends.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "server/log/log.h"

namespace warpstring {

absl::StatusOr<Backends> OpenBackends(const ServerOptions& options) {
  Backends backends{.cpu = MakeCpuBackend(options.cpu)};
  if (options.backend != BackendChoice::kCpu) {
    absl::StatusOr<std::unique_ptr<Backend>> gpu = MakeCudaBackend(options.cuda);
    if (gpu.ok()) {
      backends.gpu = *std::move(gpu);
    } else if (options.backend == BackendChoice::kCuda) {
      return absl::FailedPreconditionError(
          absl::StrCat("--backend cuda needs a GPU: ", gpu.status().message()));
    } else {
      LogInfo(absl::StrCat("not using a GPU: ", gpu.status().message()));
    }
  }
  if (backends.gpu == nullptr) {
    LogInfo(absl::StrCat("running on the CPU with ", backends.cpu->lanes(), " threads"));
  } else if (const auto device = backends.gpu->device()) {
    LogInfo(absl::StrCat("running on GPU ", device->index, " (", device->name, ") with ",
                         backends.gpu->lanes(), " streams and up to ", device->max_bytes >> 20,
                         " MiB"));
  }
  return backends;
}

}  // namespace warpstring
