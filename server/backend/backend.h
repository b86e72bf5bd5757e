#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "kernels/core/operation.h"

namespace warpstring {

// Where a batch's time went. The CPU has no upload or download.
struct StageTimes {
  std::optional<absl::Duration> upload;
  absl::Duration compute;
  std::optional<absl::Duration> download;
};

struct DeviceInfo {
  int index = 0;
  int copy = 0;  // How many times the server had opened this GPU before.
  std::string name;
  int64_t total_bytes = 0;
  int64_t max_bytes = 0;   // The share that the server may use.
  int64_t used_bytes = 0;  // What it holds now, the streams' standing buffers included.

  std::string label() const {
    return std::to_string(index) + (copy > 0 ? "." + std::to_string(copy) : "");
  }
};

// Runs batches. A lane runs one at a time: it is a CPU worker, or a CUDA stream with its buffers.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual int lanes() const = 0;

  // The weight of input that makes a good batch here.
  virtual int64_t batch_bytes() const = 0;

  // Blocks until every piece has its outcome. Different lanes may run at the same time. After an
  // error the outcomes mean nothing: RESOURCE_EXHAUSTED says that this batch did not fit, and any
  // other code that the back end is broken for good. After DEADLINE_EXCEEDED its queued work may
  // yet run.
  virtual absl::Status Run(int lane, const Operation& operation, absl::Span<Piece* const> pieces,
                           StageTimes& times) = 0;

  // Memory for a State, which outlives batches: aligned to 256 bytes, with undefined content. Call
  // it as Run, whose errors it has. Any thread may drop the result, before the back end ends.
  virtual absl::StatusOr<std::shared_ptr<char>> AllocateState(int /*lane*/, int64_t bytes) {
    constexpr std::align_val_t kAlignment{256};
    auto* memory = static_cast<char*>(operator new(bytes, kAlignment, std::nothrow));
    if (memory == nullptr) return absl::ResourceExhaustedError("the host is out of memory");
    return std::shared_ptr<char>(memory, [=](char* data) { operator delete(data, kAlignment); });
  }

  // As Scheduler::Pin, for all devices. Thread-safe.
  virtual std::shared_ptr<void> Pin(absl::Span<char> /*memory*/) { return nullptr; }

  // Thread-safe. Empty for the CPU.
  virtual std::optional<DeviceInfo> device() const { return std::nullopt; }
};

}  // namespace warpstring
