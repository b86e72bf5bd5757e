#include <limits>

#include "tests/kernels/harness.h"
#include "tests/support/emulated_backend.h"

namespace warpstring {

std::vector<std::string> BackendNames() { return {"emulated", "emulated_mapped"}; }

absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(const std::string& name) {
  return MakeEmulatedBackend(std::numeric_limits<int64_t>::max(),
                             name == "emulated" ? 0 : 256 << 10);
}

}  // namespace warpstring
