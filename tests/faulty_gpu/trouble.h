#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "server/backend/backend.h"
#include "server/backend/cuda_backend.h"

namespace warpstring {

// What happens to a batch.
enum class Trouble : uint8_t {
  kNone,
  kOutOfMemory,
  kFault,  // A kernel traps.
  kHang,   // One kernel outlasts the watchdog.
  kCrawl,  // Short kernels take three times the watchdog's time together, which is no fault.
};

// A back end that can be told to get into trouble.
class TroubledGpu : public Backend {
 public:
  virtual absl::Status RunInto(Trouble trouble, int lane, const Operation& operation,
                               absl::Span<Piece* const> pieces, StageTimes& times) = 0;

  // Finds the trouble that the rows ask for. main.cc lists the words.
  absl::Status Run(int lane, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& times) final;

 private:
  std::atomic<Trouble> next_ = Trouble::kNone;
};

// It computes on the CPU, and makes up its errors, its copy times and its memory.
std::unique_ptr<TroubledGpu> MakeStandInGpu(const CudaOptions& options);

// The CUDA back end on the first GPU, where real kernels trap and spin. None spins for longer than
// a few seconds, so the watchdog must be shorter.
absl::StatusOr<std::unique_ptr<TroubledGpu>> OpenRealGpu(const CudaOptions& options);

}  // namespace warpstring
