#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/core/device_stream.h"
#include "server/backend/backend.h"
#include "server/backend/cuda_backend.h"
#include "server/backend/cuda_handles.h"
#include "server/backend/device_memory.h"
#include "server/backend/stream_signal.h"
#include "server/backend/table_cache.h"

namespace warpstring {

// One CUDA stream with the pinned and device buffers that its batches reuse. One thread at a time.
class CudaLane final : public DeviceStream {
 public:
  // `options` has its max_device_bytes resolved. `memory` and `tables` must outlive the lane.
  // An urgent lane's kernels go ahead of the others'.
  static absl::StatusOr<std::unique_ptr<CudaLane>> Create(const CudaOptions& options,
                                                          DeviceMemory& memory, TableCache& tables,
                                                          bool urgent = false);

  CudaLane(absl::Duration watchdog, DeviceMemory& memory, TableCache& tables)
      : watchdog_(watchdog), memory_(memory), tables_(tables) {}

  // For one launch.
  void* handle() override;
  absl::Span<char> staging() override { return {static_cast<char*>(pinned_.get()), pinned_bytes_}; }
  absl::Span<char> mapped() override { return {static_cast<char*>(mapped_.get()), mapped_bytes_}; }
  absl::StatusOr<void*> Allocate(size_t bytes) override;
  absl::StatusOr<const void*> Resident(const std::shared_ptr<const DeviceTable>& table) override;
  absl::Status CopyToDeviceAsync(void* device, const void* pinned, size_t bytes) override;
  absl::Status CopyToHostAsync(void* pinned, const void* device, size_t bytes) override;
  absl::Status FillAsync(void* device, uint8_t value, size_t bytes) override;
  absl::Status MarkAsync(Milestone milestone) override;
  absl::Status Wait() override;

  // Between the milestones that a finished batch has passed.
  absl::Status ReadTimes(StageTimes& times) const;

  // Takes back what the batch allocated. The stream must be idle.
  void EndBatch();

  // The caller owns it. Other lanes may use it once this one has waited.
  absl::StatusOr<DeviceMemory::Buffer> AllocateFromPool(int64_t bytes);
  // Whether a copy is small, and its host memory is the staging buffer, which kernels can address.
  bool SuitsAKernel(const void* pinned, size_t bytes) const;

 private:
  absl::Duration watchdog_;
  DeviceMemory& memory_;
  TableCache& tables_;
  OwnedStream stream_;
  std::array<OwnedEvent, 4> milestones_;
  std::array<bool, 4> passed_ = {};
  OwnedPinned pinned_;
  size_t pinned_bytes_ = 0;
  OwnedPinned mapped_;
  size_t mapped_bytes_ = 0;
  StreamSignal signal_;
  int launches_ = 0;  // Since the last wait.
  DeviceMemory::Buffer standing_;
  size_t standing_bytes_ = 0;
  size_t standing_used_ = 0;
  std::vector<DeviceMemory::Buffer> extra_;  // What did not fit in standing_.
  std::vector<std::shared_ptr<TableCache::Copy>> held_tables_;
};

}  // namespace warpstring
