#include <limits>

#include "tests/kernels/harness.h"
#include "tests/support/emulated_backend.h"

namespace warpstring {

// Only literal search uses mapped memory.
std::vector<std::string> BackendNames(std::string_view suite) {
  if (suite == "SearchTest" || suite == "SearchOptionsTest" || suite == "DictionaryTest") {
    return {"emulated", "emulated_mapped"};
  }
  return {"emulated"};
}

absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(const std::string& name) {
  return MakeEmulatedBackend(std::numeric_limits<int64_t>::max(),
                             name == "emulated" ? 0 : 256 << 10);
}

}  // namespace warpstring
