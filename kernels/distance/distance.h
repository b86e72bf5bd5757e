#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/input.h"
#include "kernels/distance/row_table.h"
#include "kernels/distance/work_limits.h"
#include "kernels/pipeline/pipeline.h"

namespace warpstring {

enum EditDistanceColumn : uint8_t {
  kEditDistances,  // One uint32_t a pair.
};

// Parallel arrays of uint32_t, ordered by row, distance and candidate.
enum NearestColumn : uint8_t { kNearestRows, kNearestCandidates, kNearestDistances };

struct NearestOptions {
  int32_t top_k = 1;                    // At least 1.
  std::optional<int32_t> max_distance;  // Not negative.
};

// Levenshtein distances in characters, ready to run: a stage, its input, and how to cut that. It
// has copied both sides, which takes time in proportion to their size.
class DistanceWork {
 public:
  // `right` has as many rows as `left`, or one.
  static absl::StatusOr<DistanceWork> ForEditDistance(const Input& left, const Input& right,
                                                      const DistanceLimits& limits);
  static absl::StatusOr<DistanceWork> ForNearest(const Input& input, const Input& candidates,
                                                 const NearestOptions& options,
                                                 const DistanceLimits& limits);

  // It takes no steps before it.
  const StagePtr& stage() const { return stage_; }

  // The left rows, or for pairs each left row and then its right one. Only Cut may divide pairs.
  Input input() const { return rows_.Rows(0, rows_.count()); }

  // Into one or more parts of about equal work, for a back end whose ordinary pieces have this
  // weight.
  std::vector<Input> Cut(bool for_device, int64_t piece_weight) const;

  // Equal for work that takes about as long for each byte of input.
  const std::string& kind() const { return kind_; }

  // A label for the metrics, if a device would hand every piece to the CPU.
  const char* cpu_reason() const { return cpu_reason_; }

 private:
  DistanceWork(RowTable rows, int32_t stride) : rows_(std::move(rows)), stride_(stride) {}

  int32_t results() const { return rows_.count() / stride_; }
  __int128_t CellsOf(int32_t row) const;
  bool RunsOnDevice(int32_t row) const;
  // Sets cells_, and returns the stage's expansion.
  absl::StatusOr<int64_t> Count(const DistanceLimits& limits, const char* field);

  RowTable rows_;
  int32_t stride_;           // Rows of the table for each left row.
  int64_t other_cells_ = 0;  // With a stride of 1: what each row is multiplied by.
  int32_t other_longest_ = 0;
  bool in_groups_ = false;  // Whether rows run side by side, so that a few take as long as one.
  int64_t cells_ = 0;
  StagePtr stage_;
  std::string kind_;
  const char* cpu_reason_ = nullptr;
};

}  // namespace warpstring
