#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/core/columns.h"
#include "kernels/core/input.h"
#include "kernels/core/reply_quota.h"
#include "kernels/core/step_quota.h"

namespace warpstring {

class OutputArea;
class Workspace;

// What running a piece gave.
struct Outcome {
  absl::Status status;  // An error's row counts from the piece's first.
  int64_t row_count = 0;
  Columns columns;
  // Set, to a label for the metrics, when the device hands the piece to the CPU.
  const char* fallback_reason = nullptr;
  int64_t charged_bytes = 0;
  std::vector<int64_t> step_bytes;  // What each step has claimed.
  Reservation held;
  // Set, in place of the columns, when the device has written them to the piece's area.
  std::optional<int64_t> placed_bytes;
};

// Whole rows of one request: the unit of batching and of fallback.
struct Piece {
  // The bytes of rows may change at any moment, if a client shares them. The result may then be
  // anything, but must stay in bounds and leave other pieces alone.
  Input input;
  ReplyQuota* quota = nullptr;
  StepQuota* step_quota = nullptr;  // Without one, steps may fill a buffer.
  bool pinned = false;              // Whether a device can copy straight from input.data().
  // Where a device can write the result, and the piece's number there.
  OutputArea* area = nullptr;
  int index = 0;
  // Once this is set the outcome will be ignored, so long work should stop.
  const std::atomic<bool>* abandoned = nullptr;
  Outcome outcome;

  bool wanted() const { return abandoned == nullptr || !abandoned->load(); }

  // Whether the piece should still get output.
  bool live() const {
    return outcome.status.ok() && outcome.fallback_reason == nullptr && wanted();
  }

  // Asks for room in the reply. A refusal fails the piece, and a piece that is not live gets none.
  bool Charge(int64_t bytes) {
    if (!live()) return false;
    outcome.status.Update(quota->Take(bytes));
    if (outcome.status.ok()) outcome.charged_bytes += bytes;
    return outcome.status.ok();
  }

  // The same for a result that will be summed with others. It replaces what was held before.
  bool Hold(int64_t bytes) {
    outcome.held.Release();
    if (!live()) return false;
    absl::StatusOr<Reservation> held = quota->Hold(bytes);
    outcome.status.Update(held.status());
    if (held.ok()) outcome.held = *std::move(held);
    return outcome.status.ok();
  }

  // The same for its rows after a step, which will have at least `bytes` in all.
  bool ClaimForStep(int step, int64_t bytes);

  // Forgets an attempt, so that the piece can run again.
  void Reset();
};

// What a request asks for, without its rows. Immutable, so any thread may run it. This is all that
// the scheduler and the back ends know of an operation.
class Operation {
 public:
  virtual ~Operation() = default;

  // Operations with equal keys do the same thing, so their pieces may share a batch.
  virtual const std::string& key() const = 0;

  // About how many bytes the largest buffer holds for each byte of input; at least 1. Pieces and
  // batches shrink by this factor.
  virtual int64_t expansion() const = 0;

  // RESOURCE_EXHAUSTED if the input could grow past `max_bytes` on its way, as far as that is
  // known before it runs.
  virtual absl::Status CheckGrowth(const Input& input, int64_t max_bytes) const = 0;

  // Fills in the piece's outcome, on the calling thread.
  virtual void RunCpu(Piece& piece) const = 0;

  // Fills in every outcome, in shared launches. Bad data fails only its own piece. If the
  // workspace has failed when this returns, the outcomes mean nothing.
  virtual void RunCuda(absl::Span<Piece* const> pieces, Workspace& workspace) const = 0;

  virtual absl::Span<const ColumnKind> layout() const = 0;

  // Whether the pieces' results add up, in any order, rather than follow each other.
  virtual bool sums() const = 0;

  // Takes the columns of pieces that all succeeded, and joins or sums them.
  virtual Columns Merge(absl::Span<Piece> pieces) const = 0;
};

}  // namespace warpstring
