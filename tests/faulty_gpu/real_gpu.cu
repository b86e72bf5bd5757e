// These kernels must never be linked into the product.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "kernels/core/error.h"
#include "kernels/core/workspace.h"
#include "kernels/device/cuda_status.h"
#include "tests/faulty_gpu/trouble.h"

namespace warpstring {
namespace {

constexpr absl::Duration kLongestSpin = absl::Seconds(5);
constexpr absl::Duration kCrawlLaunchTime = absl::Milliseconds(10);
// More than the driver queues without blocking.
constexpr int kLaunchesBehindAHang = 5000;

__global__ void TrapKernel() { __trap(); }

__device__ uint64_t Nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void SpinKernel(uint64_t nanoseconds) {
  const uint64_t start = Nanoseconds();
  while (Nanoseconds() - start < nanoseconds) __nanosleep(1000);
}

template <typename... Arguments>
void LaunchAsync(Workspace& workspace, void (*kernel)(Arguments...), Arguments... arguments) {
  auto* stream = static_cast<cudaStream_t>(workspace.StreamForLaunch());
  if (!workspace.ok()) return;
  kernel<<<1, 1, 0, stream>>>(arguments...);
  workspace.Update(CudaStatus(cudaGetLastError(), "launching a kernel"));
}

void SpinAsync(Workspace& workspace, int64_t launches, absl::Duration each) {
  for (int64_t i = 0; i < launches; ++i) {
    LaunchAsync(workspace, SpinKernel, static_cast<uint64_t>(absl::ToInt64Nanoseconds(each)));
  }
}

// Queues the trouble ahead of an operation's own work.
class Sabotaged final : public Operation {
 public:
  Sabotaged(const Operation& inner, Trouble trouble, absl::Duration watchdog)
      : inner_(inner), trouble_(trouble), watchdog_(watchdog) {}

  void RunCuda(absl::Span<Piece* const> pieces, Workspace& workspace) const override {
    if (trouble_ == Trouble::kOutOfMemory) workspace.Allocate<char>(int64_t{1} << 42);
    if (trouble_ == Trouble::kFault) LaunchAsync(workspace, TrapKernel);
    if (trouble_ == Trouble::kHang) {
      SpinAsync(workspace, 1, kLongestSpin);
      SpinAsync(workspace, kLaunchesBehindAHang, absl::ZeroDuration());
    }
    if (trouble_ == Trouble::kCrawl) {
      SpinAsync(workspace, std::min(3 * watchdog_, kLongestSpin) / kCrawlLaunchTime,
                kCrawlLaunchTime);
    }
    inner_.RunCuda(pieces, workspace);
  }

  const std::string& key() const override { return inner_.key(); }
  int64_t expansion() const override { return inner_.expansion(); }
  absl::Status CheckGrowth(const Input& input, int64_t max_bytes) const override {
    return inner_.CheckGrowth(input, max_bytes);
  }
  void RunCpu(Piece& piece) const override { inner_.RunCpu(piece); }
  absl::Span<const ColumnKind> layout() const override { return inner_.layout(); }
  bool sums() const override { return inner_.sums(); }
  Columns Merge(absl::Span<Piece> pieces) const override { return inner_.Merge(pieces); }

 private:
  const Operation& inner_;
  Trouble trouble_;
  absl::Duration watchdog_;
};

class RealGpu final : public TroubledGpu {
 public:
  RealGpu(std::unique_ptr<Backend> gpu, absl::Duration watchdog)
      : gpu_(std::move(gpu)), watchdog_(watchdog) {}

  absl::Status RunInto(Trouble trouble, int lane, const Operation& operation,
                       absl::Span<Piece* const> pieces, StageTimes& times) override {
    return gpu_->Run(lane, Sabotaged(operation, trouble, watchdog_), pieces, times);
  }

  int lanes() const override { return gpu_->lanes(); }
  int64_t batch_bytes() const override { return gpu_->batch_bytes(); }
  absl::StatusOr<std::shared_ptr<char>> AllocateState(int lane, int64_t bytes) override {
    return gpu_->AllocateState(lane, bytes);
  }
  std::shared_ptr<void> Pin(absl::Span<char> memory) override { return gpu_->Pin(memory); }
  std::optional<DeviceInfo> device() const override { return gpu_->device(); }

 private:
  const std::unique_ptr<Backend> gpu_;
  const absl::Duration watchdog_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TroubledGpu>> OpenRealGpu(const CudaOptions& options) {
  CudaOptions first = options;
  first.devices = {0};
  auto gpus = MakeCudaBackends(first);
  WS_RETURN_IF_ERROR(gpus.status());
  return std::make_unique<RealGpu>(std::move(gpus->front()), options.watchdog);
}

}  // namespace warpstring
