#include "server/backend/cuda_lane.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/device/cuda_status.h"
#include "kernels/device/small_copy.h"
#include "server/backend/hang_watch.h"

namespace warpstring {
namespace {

constexpr int64_t kMinPinnedBytes = int64_t{1} << 20;
constexpr int64_t kMaxPinnedBytes = int64_t{32} << 20;
constexpr size_t kMappedBytes = size_t{2} << 20;

// Most waits are shorter than a sleep's overhead. Longer ones should leave the core to others.
constexpr auto kSpinFor = std::chrono::microseconds(2000);
constexpr auto kPollEvery = std::chrono::microseconds(50);

// A mark of progress costs about as much as a launch. Most waits come before the first.
constexpr int kLaunchesPerMark = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<CudaLane>> CudaLane::Create(const CudaOptions& options,
                                                           DeviceMemory& memory, TableCache& tables,
                                                           bool urgent) {
  auto lane = std::make_unique<CudaLane>(options.watchdog, memory, tables);
  WS_RETURN_IF_ERROR(CudaStatus(CreateOwned(lane->stream_, cudaStreamCreateWithPriority,
                                            cudaStreamNonBlocking, urgent ? -1 : 0),
                                "creating a stream"));
  for (OwnedEvent& event : lane->milestones_) {
    WS_RETURN_IF_ERROR(CudaStatus(CreateOwned(event, cudaEventCreateWithFlags, cudaEventDefault),
                                  "creating an event"));
  }
  // Room for a batch on its way up and its result on the way down.
  lane->pinned_bytes_ = std::clamp(3 * options.batch_bytes, kMinPinnedBytes, kMaxPinnedBytes);
  WS_RETURN_IF_ERROR(CudaStatus(
      CreateOwned(lane->pinned_, cudaHostAlloc, lane->pinned_bytes_, cudaHostAllocMapped),
      "allocating pinned memory"));

  // Half of the share stays free for tables and for unusual batches.
  const int64_t standing_bytes = std::min(options.standing_batches * options.batch_bytes,
                                          options.max_device_bytes / 2 / options.streams);
  if (standing_bytes > 0) {
    absl::StatusOr<DeviceMemory::Buffer> standing = lane->AllocateFromPool(standing_bytes);
    WS_RETURN_IF_ERROR(standing.status());
    lane->standing_ = *std::move(standing);
    lane->standing_bytes_ = standing_bytes;
    WS_RETURN_IF_ERROR(
        CudaStatus(CreateOwned(lane->mapped_, cudaHostAlloc, kMappedBytes, cudaHostAllocMapped),
                   "allocating pinned memory"));
    lane->mapped_bytes_ = kMappedBytes;
  }
  WS_RETURN_IF_ERROR(lane->Wait());
  return lane;
}

void* CudaLane::handle() {
  if (++launches_ % kLaunchesPerMark == 0) std::ignore = signal_.SendAsync(stream_.get());
  return stream_.get();
}

absl::StatusOr<DeviceMemory::Buffer> CudaLane::AllocateFromPool(int64_t bytes) {
  absl::StatusOr<DeviceMemory::Buffer> buffer = memory_.Allocate(bytes, stream_.get());
  if (!absl::IsResourceExhausted(buffer.status())) return buffer;
  tables_.DropIdle();
  return memory_.Allocate(bytes, stream_.get());
}

absl::StatusOr<void*> CudaLane::Allocate(size_t bytes) {
  const size_t rounded = (bytes + kAlignment - 1) / kAlignment * kAlignment;
  if (rounded <= standing_bytes_ - standing_used_) {
    return standing_.get() + std::exchange(standing_used_, standing_used_ + rounded);
  }
  absl::StatusOr<DeviceMemory::Buffer> buffer = AllocateFromPool(static_cast<int64_t>(bytes));
  WS_RETURN_IF_ERROR(buffer.status());
  return extra_.emplace_back(*std::move(buffer)).get();
}

absl::StatusOr<const void*> CudaLane::Resident(const std::shared_ptr<const DeviceTable>& table) {
  TableCache::Copy& copy = *held_tables_.emplace_back(tables_.Find(table));
  const std::lock_guard lock(copy.mutex);
  if (copy.buffer == nullptr) {
    const size_t bytes = table->size() * sizeof(uint32_t);
    absl::StatusOr<DeviceMemory::Buffer> buffer = AllocateFromPool(static_cast<int64_t>(bytes));
    WS_RETURN_IF_ERROR(buffer.status());
    // A copy from memory that is not pinned waits for earlier work, with no watchdog.
    WS_RETURN_IF_ERROR(Wait());
    WS_RETURN_IF_ERROR(CopyToDeviceAsync(buffer->get(), table->data(), bytes));
    WS_RETURN_IF_ERROR(Wait());
    copy.buffer = *std::move(buffer);
  }
  return copy.buffer.get();
}

bool CudaLane::SuitsAKernel(const void* pinned, size_t bytes) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(pinned) - reinterpret_cast<uintptr_t>(pinned_.get());
  return bytes > 0 && bytes <= kMaxSmallCopyBytes && offset < pinned_bytes_;
}

absl::Status CudaLane::CopyToDeviceAsync(void* device, const void* pinned, size_t bytes) {
  return CudaStatus(
      SuitsAKernel(pinned, bytes)
          ? CopySmallAsync(device, pinned, bytes, stream_.get())
          : cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice, stream_.get()),
      "copying to the GPU");
}

absl::Status CudaLane::CopyToHostAsync(void* pinned, const void* device, size_t bytes) {
  return CudaStatus(
      SuitsAKernel(pinned, bytes)
          ? CopySmallAsync(pinned, device, bytes, stream_.get())
          : cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, stream_.get()),
      "copying from the GPU");
}

absl::Status CudaLane::FillAsync(void* device, uint8_t value, size_t bytes) {
  return CudaStatus(cudaMemsetAsync(device, value, bytes, stream_.get()), "filling GPU memory");
}

absl::Status CudaLane::MarkAsync(Milestone milestone) {
  passed_[static_cast<int>(milestone)] = true;
  return CudaStatus(cudaEventRecord(milestones_[static_cast<int>(milestone)].get(), stream_.get()),
                    "recording an event");
}

// It polls, because a blocking wait has no time limit and callbacks never fire after a fault.
absl::Status CudaLane::Wait() {
  const auto start = std::chrono::steady_clock::now();
  const bool signalled = signal_.SendAsync(stream_.get());
  launches_ = 0;
  HangWatch watch(watchdog_);
  while (true) {
    if (signalled && signal_.arrived()) return absl::OkStatus();
    const auto waited = std::chrono::steady_clock::now() - start;
    if (!signalled || waited >= kSpinFor) {
      const cudaError_t state = cudaStreamQuery(stream_.get());
      if (state != cudaErrorNotReady) return CudaStatus(state, "running a batch");
    }
    if (watch.HasHung(absl::FromChrono(waited), signal_.passed())) {
      return absl::DeadlineExceededError(absl::StrCat(
          "it made no progress for ", absl::FormatDuration(watchdog_), " (--gpu-hang-seconds)"));
    }
    if (waited < kSpinFor) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kPollEvery);
    }
  }
}

absl::Status CudaLane::ReadTimes(StageTimes& times) const {
  std::array<std::optional<absl::Duration>, 3> stages;
  for (size_t i = 0; i < stages.size(); ++i) {
    if (!passed_[i] || !passed_[i + 1]) continue;
    float milliseconds = 0;
    WS_RETURN_IF_ERROR(CudaStatus(
        cudaEventElapsedTime(&milliseconds, milestones_[i].get(), milestones_[i + 1].get()),
        "timing a batch"));
    stages[i] = absl::Milliseconds(milliseconds);
  }
  times = {stages[0], stages[1].value_or(absl::ZeroDuration()), stages[2]};
  return absl::OkStatus();
}

void CudaLane::EndBatch() {
  passed_ = {};
  standing_used_ = 0;
  extra_.clear();
  held_tables_.clear();
}

}  // namespace warpstring
