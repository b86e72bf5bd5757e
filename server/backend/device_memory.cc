#include "server/backend/device_memory.h"

#include <algorithm>
#include <utility>

#include "kernels/core/error.h"
#include "kernels/device/cuda_status.h"

namespace warpstring {
namespace {

// What the pool holds beyond this goes back to the driver, for the GPU's other tenants.
constexpr int64_t kKeptBytes = int64_t{4} << 30;

}  // namespace

absl::StatusOr<std::unique_ptr<DeviceMemory>> DeviceMemory::Create(int device, int64_t max_bytes) {
  auto memory = std::make_unique<DeviceMemory>(max_bytes);
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  WS_RETURN_IF_ERROR(CudaStatus(CreateOwned(memory->pool_, cudaMemPoolCreate, &properties),
                                "creating a memory pool"));
  uint64_t kept = std::min(max_bytes, kKeptBytes);
  WS_RETURN_IF_ERROR(CudaStatus(
      cudaMemPoolSetAttribute(memory->pool_.get(), cudaMemPoolAttrReleaseThreshold, &kept),
      "setting up the memory pool"));
  WS_RETURN_IF_ERROR(CudaStatus(
      CreateOwned(memory->release_stream_, cudaStreamCreateWithFlags, cudaStreamNonBlocking),
      "creating a stream"));
  return memory;
}

absl::StatusOr<DeviceMemory::Buffer> DeviceMemory::Allocate(int64_t bytes, cudaStream_t stream) {
  if (!budget_.TryTake(bytes)) {
    return absl::ResourceExhaustedError("the server's share of GPU memory is used up");
  }
  Reservation reservation(budget_, bytes);
  void* data = nullptr;
  WS_RETURN_IF_ERROR(CudaStatus(cudaMallocFromPoolAsync(&data, bytes, pool_.get(), stream),
                                "allocating GPU memory"));
  return Buffer(static_cast<char*>(data), Releaser{release_stream_.get(), std::move(reservation)});
}

int64_t DeviceMemory::held_bytes() const {
  uint64_t held = 0;
  static_cast<void>(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &held));
  return std::max(static_cast<int64_t>(held), budget_.used());
}

}  // namespace warpstring
