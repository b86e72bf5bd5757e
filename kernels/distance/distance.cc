#include "kernels/distance/distance.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/distance/stages.h"

namespace warpstring {
namespace {

// What counts as a byte of ordinary work. It is low, because few cells can be a long chain of
// launches, and the lane for small jobs must not get those.
constexpr int64_t kCellsPerWeight = 128;

// A piece's cells for each byte of an ordinary one, which makes it last some 10 ms.
constexpr int64_t kHostPieceCells = 2048;
constexpr int64_t kDevicePairPieceCells = 8192;
constexpr int64_t kDeviceGroupPieceCells = 32768;

// The short rows that fill the widest vector of a CPU, and a warp.
constexpr int64_t kHostGroupRows = 16;
constexpr int64_t kDeviceGroupRows = 128;

constexpr int64_t kMostDistancePieces = 4096;  // Roughly.

int64_t SaturateCells(__int128_t cells) {
  return static_cast<int64_t>(std::min<__int128_t>(cells, std::numeric_limits<int64_t>::max()));
}

absl::Status CheckCopyFits(int64_t bytes, int64_t rows, const char* field) {
  const int64_t weight = bytes + rows * Input::kRowWeight;
  if (weight <= kMaxBufferBytes) return absl::OkStatus();
  return LimitExceeded(
      absl::StrCat("the rows and their offsets take ", weight, " bytes, over the fixed limit of ",
                   kMaxBufferBytes, "; send fewer rows at a time"),
      {.reason = "REQUEST_TOO_LARGE", .field = field, .needed = weight});
}

absl::StatusOr<RowTable> CopySide(const Input& input, int64_t rows, const char* field) {
  WS_RETURN_IF_ERROR(CheckCopyFits(input.bytes(), rows, field));
  return RowTable::Copy(input, static_cast<int32_t>(rows));
}

std::string KindOfWork(const char* name, int64_t expansion) {
  return absl::StrCat(name, "/", std::bit_width(static_cast<uint64_t>(expansion)));
}

}  // namespace

absl::StatusOr<DistanceWork> DistanceWork::ForEditDistance(const Input& left, const Input& right,
                                                           const DistanceLimits& limits) {
  const int64_t rows = left.CountRows();
  const int64_t right_rows = right.CountRows();
  std::optional<DistanceWork> work;
  std::optional<RowTable> only_right;
  if (right_rows == rows) {
    WS_RETURN_IF_ERROR(CheckCopyFits(left.bytes() + right.bytes(), 2 * rows, "left"));
    work = DistanceWork(RowTable::Interleave(left, right, static_cast<int32_t>(rows)), 2);
  } else if (right_rows == 1) {
    absl::StatusOr<RowTable> table = CopySide(left, rows, "left");
    WS_RETURN_IF_ERROR(table.status());
    work = DistanceWork(*std::move(table), 1);
    only_right = RowTable::Copy(right, 1);
    work->other_longest_ = only_right->bytes();
    work->other_cells_ = std::max<int64_t>(only_right->bytes(), kMinRowCells);
  } else {
    return InvalidArgument(absl::StrCat("left has ", rows, " rows, but right has ", right_rows,
                                        "; it needs as many, or one for all"),
                           {.reason = "LENGTH_MISMATCH", .field = "right"});
  }
  const absl::StatusOr<int64_t> expansion = work->Count(limits, "left");
  WS_RETURN_IF_ERROR(expansion.status());
  work->stage_ = MakeEditDistanceStage(std::move(only_right), *expansion);
  work->kind_ = KindOfWork("edit_distance", *expansion);
  return *std::move(work);
}

absl::StatusOr<DistanceWork> DistanceWork::ForNearest(const Input& input, const Input& candidates,
                                                      const NearestOptions& options,
                                                      const DistanceLimits& limits) {
  absl::StatusOr<RowTable> rows = CopySide(input, input.CountRows(), "input");
  WS_RETURN_IF_ERROR(rows.status());
  absl::StatusOr<RowTable> table = CopySide(candidates, candidates.CountRows(), "candidates");
  WS_RETURN_IF_ERROR(table.status());
  Candidates prepared(*std::move(table));
  DistanceWork work(*std::move(rows), 1);
  work.other_cells_ = prepared.cells;
  work.other_longest_ = prepared.longest;
  work.in_groups_ = true;
  const absl::StatusOr<int64_t> expansion = work.Count(limits, "input");
  WS_RETURN_IF_ERROR(expansion.status());
  work.stage_ = MakeNearestStage(std::move(prepared), options, *expansion);
  work.kind_ = KindOfWork("nearest", *expansion);
  return work;
}

__int128_t DistanceWork::CellsOf(int32_t row) const {
  const auto length = [&](int32_t at) { return std::max<int64_t>(rows_.Size(at), kMinRowCells); };
  return __int128_t{length(row * stride_)} * (stride_ == 1 ? other_cells_ : length(2 * row + 1));
}

bool DistanceWork::RunsOnDevice(int32_t row) const {
  return PairSuitsDevice(rows_.Size(row * stride_),
                         stride_ == 1 ? other_longest_ : rows_.Size(2 * row + 1));
}

absl::StatusOr<int64_t> DistanceWork::Count(const DistanceLimits& limits, const char* field) {
  __int128_t total = 0;
  __int128_t on_host = 0;
  for (int32_t row = 0; row < results(); ++row) {
    const __int128_t cells = CellsOf(row);
    if (cells > limits.max_row_cells) {
      return LimitExceeded(
          absl::StrCat("the row's distances take ", SaturateCells(cells),
                       " cells, over the limit of ", limits.max_row_cells,
                       " (--max-row-distance-cells); compare it with less at a time"),
          {.reason = "ROW_TOO_COSTLY", .field = field, .row = row, .needed = SaturateCells(cells)});
    }
    total += cells;
    if (!RunsOnDevice(row)) on_host += cells;
  }
  cells_ = SaturateCells(total);
  if (cells_ > limits.max_cells) {
    return LimitExceeded(
        absl::StrCat("the distances take ", cells_, " cells, over the limit of ", limits.max_cells,
                     " (--max-distance-cells); send fewer rows at a time"),
        {.reason = "REQUEST_TOO_COSTLY", .field = field, .needed = cells_});
  }
  if (on_host > total / 2) cpu_reason_ = kLopsidedPair;
  const int64_t weight = rows_.bytes() + rows_.count() * Input::kRowWeight;
  return std::clamp<int64_t>(cells_ / kCellsPerWeight / (weight + 1), 1, kMaxBufferBytes);
}

std::vector<Input> DistanceWork::Cut(bool for_device, int64_t piece_weight) const {
  const auto weight_of = [&](int32_t first, int32_t end) {
    return rows_.offsets()[end * stride_] - rows_.offsets()[first * stride_] +
           (end - first) * stride_ * Input::kRowWeight;
  };
  const int64_t most_weight = std::max(piece_weight, weight_of(0, results()) / kMostDistancePieces);
  const int64_t rate = !for_device  ? kHostPieceCells
                       : in_groups_ ? kDeviceGroupPieceCells
                                    : kDevicePairPieceCells;
  int64_t most_cells = std::max(piece_weight * rate, cells_ / kMostDistancePieces);
  if (in_groups_ && other_cells_ > 0) {
    const int64_t group =
        (for_device ? kDeviceGroupRows : kHostGroupRows) * kMinRowCells * other_cells_;
    most_cells = DivideUp(most_cells, group) * group;
  }

  std::vector<Input> parts;
  int32_t first = 0;
  __int128_t cells = 0;
  for (int32_t row = 0; row < results(); ++row) {
    cells += CellsOf(row);
    // A piece that the device declines should take no more to the CPU than it must.
    const bool declined = for_device && row > first && !(RunsOnDevice(row) && RunsOnDevice(first));
    if (row > first &&
        (cells > most_cells || weight_of(first, row + 1) > most_weight || declined)) {
      parts.push_back(rows_.Rows(first * stride_, row * stride_));
      first = row;
      cells = CellsOf(row);
    }
  }
  parts.push_back(rows_.Rows(first * stride_, rows_.count()));
  return parts;
}

}  // namespace warpstring
