#include "server/backend/cuda_backend.h"

#include <atomic>
#include <cstdlib>
#include <utility>
#include <vector>

#include "kernels/core/error.h"
#include "kernels/core/workspace.h"
#include "kernels/device/cuda_status.h"
#include "kernels/device/primitives.h"
#include "server/backend/cuda_lane.h"

namespace warpstring {
namespace {

// The runtime's default for every thread, so all lanes share that device's one context.
constexpr int kDevice = 0;

// Everything on the device, in the order in which it depends on each other.
struct Resources {
  std::unique_ptr<DeviceMemory> memory;
  TableCache tables;
  std::vector<std::unique_ptr<CudaLane>> lanes;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(std::unique_ptr<Resources> resources, DeviceInfo info, int64_t batch_bytes)
      : resources_(std::move(resources)), info_(std::move(info)), batch_bytes_(batch_bytes) {}

  ~CudaBackend() override {
    // Freeing would wait for a hung kernel for ever. The process's end frees it all.
    if (lost_) std::ignore = resources_.release();
  }

  int lanes() const override { return static_cast<int>(resources_->lanes.size()); }
  int64_t batch_bytes() const override { return batch_bytes_; }

  absl::Status Run(int index, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& times) override {
    CudaLane& lane = *resources_->lanes[index];
    Workspace workspace(lane);
    operation.RunCuda(pieces, workspace);
    absl::Status status = workspace.ok() ? lane.ReadTimes(times) : workspace.status();
    if (absl::IsResourceExhausted(status)) {
      // Work that was queued before memory ran out still uses the lane's buffers.
      if (absl::Status idle = lane.Wait(); !idle.ok()) status = std::move(idle);
    }
    if (status.ok() || absl::IsResourceExhausted(status)) {
      lane.EndBatch();
    } else {
      lost_ = true;
    }
    return status;
  }

  std::optional<DeviceInfo> device() const override {
    DeviceInfo info = info_;
    info.used_bytes = resources_->memory->held_bytes();
    return info;
  }

 private:
  std::unique_ptr<Resources> resources_;
  DeviceInfo info_;
  int64_t batch_bytes_;
  std::atomic<bool> lost_ = false;
};

absl::StatusOr<DeviceInfo> OpenDevice(int64_t max_bytes) {
  // Loading each kernel at its first launch would stall every stream in mid-service.
  setenv("CUDA_MODULE_LOADING", "EAGER", /*replace=*/0);  // NOLINT(concurrency-mt-unsafe)
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) {
    return absl::FailedPreconditionError("no NVIDIA driver is installed");
  }
  WS_RETURN_IF_ERROR(CudaStatus(cudaSetDevice(kDevice), "opening the GPU"));
  cudaDeviceProp properties = {};
  WS_RETURN_IF_ERROR(
      CudaStatus(cudaGetDeviceProperties(&properties, kDevice), "describing the GPU"));
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  WS_RETURN_IF_ERROR(CudaStatus(cudaMemGetInfo(&free_bytes, &total_bytes), "describing the GPU"));
  return DeviceInfo{.index = kDevice,
                    .name = properties.name,
                    .total_bytes = static_cast<int64_t>(total_bytes),
                    .max_bytes = max_bytes > 0 ? max_bytes : static_cast<int64_t>(free_bytes / 2)};
}

// Fails if the program holds no code that this GPU can run.
absl::Status TryOneLaunch(CudaLane& lane) {
  Workspace workspace(lane);
  PrefixSumAsync(workspace.Allocate<int32_t>(1), 0, workspace);
  workspace.Wait();
  lane.EndBatch();
  return workspace.status();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(const CudaOptions& options) {
  absl::StatusOr<DeviceInfo> info = OpenDevice(options.max_device_bytes);
  WS_RETURN_IF_ERROR(info.status());
  CudaOptions resolved = options;
  resolved.max_device_bytes = info->max_bytes;

  auto resources = std::make_unique<Resources>();
  absl::StatusOr<std::unique_ptr<DeviceMemory>> memory =
      DeviceMemory::Create(kDevice, info->max_bytes);
  WS_RETURN_IF_ERROR(memory.status());
  resources->memory = *std::move(memory);
  for (int i = 0; i < options.streams; ++i) {
    auto lane = CudaLane::Create(resolved, *resources->memory, resources->tables);
    WS_RETURN_IF_ERROR(lane.status());
    WS_RETURN_IF_ERROR(TryOneLaunch(**lane));
    resources->lanes.push_back(*std::move(lane));
  }
  return std::make_unique<CudaBackend>(std::move(resources), *std::move(info), options.batch_bytes);
}

}  // namespace warpstring
