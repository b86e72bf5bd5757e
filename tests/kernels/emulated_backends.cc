#include "tests/kernels/harness.h"
#include "tests/support/emulated_backend.h"

namespace warpstring {

std::vector<std::string> BackendNames() { return {"emulated"}; }

absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(const std::string& /*name*/) {
  return MakeEmulatedBackend();
}

}  // namespace warpstring
