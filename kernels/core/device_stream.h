#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace warpstring {

// Read-only data, such as an automaton, that is worth keeping on the device between batches.
using DeviceTable = std::vector<uint32_t>;

// The points between which a batch's stages are timed. A batch that copies nothing passes only the
// middle two.
enum class Milestone : uint8_t { kStart, kUploaded, kComputed, kDownloaded };

// An ordered queue of device work and the memory that goes with it, as a back end lends it for one
// batch. Kernels use it through a Workspace. RESOURCE_EXHAUSTED means that memory ran out; any
// other error, that the device is lost.
class DeviceStream {
 public:
  static constexpr size_t kAlignment = 256;

  virtual ~DeviceStream() = default;

  // The cudaStream_t.
  virtual void* handle() = 0;

  // The copies below touch only pinned host memory: this, or that of a piece.
  virtual absl::Span<char> staging() = 0;

  // Pinned memory that kernels address directly. The host sees their writes after a wait. It may be
  // empty.
  virtual absl::Span<char> mapped() = 0;

  // Aligned to kAlignment, with undefined content, and valid until the batch ends.
  virtual absl::StatusOr<void*> Allocate(size_t bytes) = 0;

  // The table's copy on the device, valid until the batch ends. The first use uploads it.
  virtual absl::StatusOr<const void*> Resident(const std::shared_ptr<const DeviceTable>& table) = 0;

  virtual absl::Status CopyToDeviceAsync(void* device, const void* pinned, size_t bytes) = 0;
  virtual absl::Status CopyToHostAsync(void* pinned, const void* device, size_t bytes) = 0;
  virtual absl::Status FillAsync(void* device, uint8_t value, size_t bytes) = 0;
  virtual absl::Status MarkAsync(Milestone milestone) = 0;

  // Returns when all queued work has ended, or has hung.
  virtual absl::Status Wait() = 0;
};

}  // namespace warpstring
