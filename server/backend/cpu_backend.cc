#include "server/backend/cpu_backend.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <new>

#include "kernels/core/error.h"

namespace warpstring {
namespace {

// The cores that the process may run on, and no more than its container's CPU limit pays for.
int UsableCores() {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && quota > 0 && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(cores);
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const CpuOptions& options)
      : lanes_(options.threads > 0 ? options.threads : UsableCores()),
        batch_bytes_(options.batch_bytes) {}

  int lanes() const override { return lanes_; }
  int64_t batch_bytes() const override { return batch_bytes_; }

  absl::Status Run(int /*lane*/, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& times) override {
    const auto start = std::chrono::steady_clock::now();
    for (Piece* piece : pieces) {
      try {
        operation.RunCpu(*piece);
      } catch (const std::bad_alloc&) {
        piece->outcome.status =
            MakeError(absl::StatusCode::kUnavailable, "the server ran out of memory; retry later",
                      {.reason = "OUT_OF_MEMORY"});
      }
    }
    times.compute = absl::FromChrono(std::chrono::steady_clock::now() - start);
    return absl::OkStatus();
  }

 private:
  int lanes_;
  int64_t batch_bytes_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(const CpuOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace warpstring
