#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/core/operation.h"
#include "kernels/core/output_area.h"

namespace warpstring {

// Memory that a client has given for a result.
struct OutputMemory {
  absl::Span<char> bytes;
  bool pinned = false;  // Whether a device can copy straight into it.
};

struct Result {
  Columns columns;                       // Without OutputMemory.
  std::vector<absl::Span<char>> placed;  // With it: where each column lies.
};

// Makes one request's result from its pieces. What can be done as each piece ends is done then, by
// the thread that ran it, so that little memory waits and little work is left for the end.
class ResultBuilder {
 public:
  // The operation and the pieces, of which there is at least one, must outlive it.
  ResultBuilder(const Operation& operation, absl::Span<Piece> pieces,
                const std::optional<OutputMemory>& output);

  // Takes in a piece that has its final outcome, and may still fail it. Thread-safe.
  void Collect(Piece& piece);

  // After every piece has succeeded and been collected.
  absl::StatusOr<Result> Finish();

  // A piece's error as the request should hear it.
  absl::Status Explain(const absl::Status& error) const;

 private:
  void AddToSum(Piece& piece);

  const Operation& operation_;
  absl::Span<Piece> pieces_;
  std::unique_ptr<OutputArea> area_;
  std::mutex sum_mutex_;
  Piece* sum_ = nullptr;  // The piece that holds the sum so far.
};

}  // namespace warpstring
