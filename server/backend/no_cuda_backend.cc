#include "server/backend/cuda_backend.h"

namespace warpstring {

absl::StatusOr<std::vector<std::unique_ptr<Backend>>> MakeCudaBackends(
    const CudaOptions& /*options*/) {
  return absl::FailedPreconditionError("this program was built without CUDA");
}

}  // namespace warpstring
