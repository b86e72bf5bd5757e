#include "server/backend/cuda_backend.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <future>
#include <new>
#include <numeric>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/core/workspace.h"
#include "kernels/device/cuda_status.h"
#include "kernels/device/primitives.h"
#include "server/backend/cuda_lane.h"

namespace warpstring {
namespace {

// For the calling thread.
absl::Status Select(int device) { return CudaStatus(cudaSetDevice(device), "selecting the GPU"); }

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
    if (lost_ || !Select(info_.index).ok()) std::ignore = resources_.release();
  }

  int lanes() const override { return static_cast<int>(resources_->lanes.size()); }
  int64_t batch_bytes() const override { return batch_bytes_; }

  absl::Status Run(int index, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& times) override {
    CudaLane& lane = *resources_->lanes[index];
    Workspace workspace(lane);
    workspace.Update(Select(info_.index));
    try {
      operation.RunCuda(pieces, workspace);
    } catch (const std::bad_alloc&) {
      workspace.Update(absl::ResourceExhaustedError("the host is out of memory"));
    }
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

  absl::StatusOr<std::shared_ptr<char>> AllocateState(int index, int64_t bytes) override {
    CudaLane& lane = *resources_->lanes[index];
    absl::Status status = Select(info_.index);
    absl::StatusOr<DeviceMemory::Buffer> buffer;
    if (status.ok()) buffer = lane.AllocateFromPool(bytes);
    status.Update(buffer.status());
    if (status.ok()) status = lane.Wait();
    if (!status.ok()) {
      if (!absl::IsResourceExhausted(status)) lost_ = true;
      return status;
    }
    const auto owner = std::make_shared<DeviceMemory::Buffer>(*std::move(buffer));
    return std::shared_ptr<char>(owner->get(), [this, owner](char* /*data*/) {
      // A hung kernel may yet write to it, so no batch that is still running may get it.
      if (lost_) std::ignore = owner->release();
      // Otherwise a thread that has never used CUDA would open the first GPU.
      Select(info_.index).IgnoreError();
      owner->reset();
    });
  }

  std::shared_ptr<void> Pin(absl::Span<char> memory) override {
    const auto pin = [memory] {
      return cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterPortable);
    };
    if (!CallUnlessLost(pin)) return nullptr;
    return {memory.data(),
            [this](void* data) { CallUnlessLost([data] { return cudaHostUnregister(data); }); }};
  }

  std::optional<DeviceInfo> device() const override {
    DeviceInfo info = info_;
    info.used_bytes = resources_->memory->held_bytes();
    return info;
  }

 private:
  // For calls that wait for the whole device, and so for ever if a kernel hangs. Such a call is
  // left behind on a thread of its own. True if it succeeded.
  bool CallUnlessLost(const std::function<cudaError_t()>& call) const {
    if (lost_) return false;
    const auto attempt = [call, device = info_.index] {
      return Select(device).ok() && call() == cudaSuccess;
    };
    std::packaged_task<bool()> task(attempt);
    std::future<bool> succeeded = task.get_future();
    std::thread caller;
    try {
      caller = std::thread(std::move(task));
    } catch (const std::system_error&) {  // The process may have no more threads.
      return attempt();
    }
    while (succeeded.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
      if (!lost_) continue;
      caller.detach();
      return false;
    }
    caller.join();
    return succeeded.get();
  }

  std::unique_ptr<Resources> resources_;
  DeviceInfo info_;
  int64_t batch_bytes_;
  std::atomic<bool> lost_ = false;
};

absl::StatusOr<int> CountDevices() {
  // Loading each kernel at its first launch would stall every stream in mid-service.
  setenv("CUDA_MODULE_LOADING", "EAGER", /*replace=*/0);  // NOLINT(concurrency-mt-unsafe)
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) {
    return absl::FailedPreconditionError("no NVIDIA driver is installed");
  }
  int count = 0;
  WS_RETURN_IF_ERROR(CudaStatus(cudaGetDeviceCount(&count), "counting the GPUs"));
  return count;
}

absl::StatusOr<DeviceInfo> OpenDevice(int device, int64_t max_bytes) {
  WS_RETURN_IF_ERROR(Select(device));
  cudaDeviceProp properties = {};
  WS_RETURN_IF_ERROR(
      CudaStatus(cudaGetDeviceProperties(&properties, device), "describing the GPU"));
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  WS_RETURN_IF_ERROR(CudaStatus(cudaMemGetInfo(&free_bytes, &total_bytes), "describing the GPU"));
  return DeviceInfo{.index = device,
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

// `position` is in options.devices.
absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(const CudaOptions& options, int position) {
  const std::vector<int>& devices = options.devices;
  const int device = devices[position];
  absl::StatusOr<DeviceInfo> info = OpenDevice(device, options.max_device_bytes);
  WS_RETURN_IF_ERROR(info.status());
  info->copy = static_cast<int>(std::count(devices.begin(), devices.begin() + position, device));
  if (options.max_device_bytes == 0) info->max_bytes /= std::ranges::count(devices, device);
  CudaOptions resolved = options;
  resolved.max_device_bytes = info->max_bytes;

  auto resources = std::make_unique<Resources>();
  absl::StatusOr<std::unique_ptr<DeviceMemory>> memory =
      DeviceMemory::Create(device, info->max_bytes);
  WS_RETURN_IF_ERROR(memory.status());
  resources->memory = *std::move(memory);
  for (int i = 0; i < options.streams; ++i) {
    auto lane =
        CudaLane::Create(resolved, *resources->memory, resources->tables, /*urgent=*/i == 0);
    WS_RETURN_IF_ERROR(lane.status());
    WS_RETURN_IF_ERROR(TryOneLaunch(**lane));
    resources->lanes.push_back(*std::move(lane));
  }
  return std::make_unique<CudaBackend>(std::move(resources), *std::move(info), options.batch_bytes);
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<Backend>>> MakeCudaBackends(const CudaOptions& options) {
  const absl::StatusOr<int> visible = CountDevices();
  WS_RETURN_IF_ERROR(visible.status());
  CudaOptions listed = options;
  if (listed.devices.empty()) {
    listed.devices.resize(*visible);
    std::iota(listed.devices.begin(), listed.devices.end(), 0);
  }
  std::vector<std::unique_ptr<Backend>> backends;
  for (const int device : listed.devices) {
    if (device >= *visible) {
      return absl::NotFoundError(absl::StrCat("--devices names GPU ", device, ", but only ",
                                              *visible, " can be seen, counted from 0"));
    }
    auto backend = MakeCudaBackend(listed, static_cast<int>(backends.size()));
    if (!backend.ok()) {
      return absl::Status(backend.status().code(),
                          absl::StrCat("GPU ", device, ": ", backend.status().message(),
                                       *visible > 1 ? " (--devices can leave it out)" : ""));
    }
    backends.push_back(*std::move(backend));
  }
  return backends;
}

}  // namespace warpstring
