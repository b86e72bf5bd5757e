#include <memory>
#include <optional>

#include "absl/time/clock.h"
#include "kernels/core/error.h"
#include "server/backend/cpu_backend.h"
#include "tests/faulty_gpu/trouble.h"

namespace warpstring {
namespace {

class StandInGpu final : public TroubledGpu {
 public:
  explicit StandInGpu(const CudaOptions& options)
      : cpu_(MakeCpuBackend({.threads = options.streams})),
        watchdog_(options.watchdog),
        max_bytes_(options.max_device_bytes > 0 ? options.max_device_bytes : int64_t{8} << 30) {}

  int lanes() const override { return cpu_->lanes(); }
  int64_t batch_bytes() const override { return int64_t{4} << 20; }

  absl::Status RunInto(Trouble trouble, int lane, const Operation& operation,
                       absl::Span<Piece* const> pieces, StageTimes& times) override {
    if (trouble == Trouble::kOutOfMemory) return absl::ResourceExhaustedError("no memory");
    // The other troubles come with the work done, so that there is something to undo.
    WS_RETURN_IF_ERROR(cpu_->Run(lane, operation, pieces, times));
    times.upload = absl::Microseconds(40);
    times.download = absl::Microseconds(20);
    if (trouble == Trouble::kCrawl) absl::SleepFor(3 * watchdog_);
    if (trouble == Trouble::kNone || trouble == Trouble::kCrawl) return absl::OkStatus();
    for (Piece* piece : pieces) {
      for (Column& column : piece->outcome.columns) column = "rubbish";
    }
    if (trouble == Trouble::kFault) return absl::InternalError("a kernel trapped");
    absl::SleepFor(watchdog_);
    return absl::DeadlineExceededError("it made no progress");
  }

  absl::StatusOr<std::shared_ptr<char>> AllocateState(int lane, int64_t bytes) override {
    if (bytes > max_bytes_) return absl::ResourceExhaustedError("no memory");
    return cpu_->AllocateState(lane, bytes);
  }

  std::optional<DeviceInfo> device() const override {
    return DeviceInfo{.name = "Stand-in",
                      .total_bytes = int64_t{16} << 30,
                      .max_bytes = max_bytes_,
                      .used_bytes = max_bytes_ / 4};
  }

 private:
  const std::unique_ptr<Backend> cpu_;
  const absl::Duration watchdog_;
  const int64_t max_bytes_;
};

}  // namespace

std::unique_ptr<TroubledGpu> MakeStandInGpu(const CudaOptions& options) {
  return std::make_unique<StandInGpu>(options);
}

}  // namespace warpstring
