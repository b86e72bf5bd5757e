#include "bench/timed_gpu.h"

#include <cuda_runtime_api.h>

#include <cstring>

#include "bench/cases.h"
#include "bench/workload.h"
#include "kernels/device/cuda_status.h"
#include "server/backend/cuda_lane.h"

namespace warpstring::bench {
namespace {

constexpr int64_t kMaxDeviceBytes = int64_t{16} << 30;

double CopyRate(TimedGpu& gpu, const void* from, int64_t bytes, cudaMemcpyKind kind) {
  DeviceStream& stream = gpu.stream();
  void* to = Take(stream.Allocate(bytes));
  const double rate = MedianRate(bytes, 7, [&] {
    Check(stream.MarkAsync(Milestone::kStart));
    Check(stream.MarkAsync(Milestone::kUploaded));
    Check(CudaStatus(
        cudaMemcpyAsync(to, from, bytes, kind, static_cast<cudaStream_t>(stream.handle())),
        "copying"));
    Check(stream.MarkAsync(Milestone::kComputed));
    Check(stream.MarkAsync(Milestone::kDownloaded));
    Check(stream.Wait());
    return gpu.ComputeSeconds();
  });
  gpu.EndBatch();
  return rate;
}

}  // namespace

struct TimedGpu::Parts {
  std::unique_ptr<DeviceMemory> memory = Take(DeviceMemory::Create(0, kMaxDeviceBytes));
  TableCache tables;
  std::unique_ptr<CudaLane> lane = Take(CudaLane::Create(
      {.streams = 1, .batch_bytes = kMaxDeviceBytes, .max_device_bytes = kMaxDeviceBytes}, *memory,
      tables));
};

TimedGpu::TimedGpu() : parts_(std::make_unique<Parts>()) {}
TimedGpu::~TimedGpu() = default;

std::string TimedGpu::name() const {
  cudaDeviceProp device = {};
  Check(CudaStatus(cudaGetDeviceProperties(&device, 0), "describing the GPU"));
  return device.name;
}

DeviceStream& TimedGpu::stream() { return *parts_->lane; }

double TimedGpu::ComputeSeconds() const {
  StageTimes times;
  Check(parts_->lane->ReadTimes(times));
  return absl::ToDoubleSeconds(times.compute);
}

void TimedGpu::EndBatch() { parts_->lane->EndBatch(); }

double TimedGpu::DeviceCopyRate(int64_t bytes) {
  return CopyRate(*this, Take(stream().Allocate(bytes)), bytes, cudaMemcpyDeviceToDevice);
}

double TimedGpu::PinnedCopyRate(int64_t bytes) {
  OwnedPinned pinned;
  Check(CudaStatus(
      CreateOwned(pinned, cudaHostAlloc, static_cast<size_t>(bytes), cudaHostAllocDefault),
      "allocating pinned memory"));
  std::memset(pinned.get(), 1, bytes);
  return CopyRate(*this, pinned.get(), bytes, cudaMemcpyHostToDevice);
}

}  // namespace warpstring::bench
