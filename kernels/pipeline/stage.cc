#include "kernels/pipeline/stage.h"

#include <string_view>
#include <utility>

namespace warpstring {
namespace {

Column MergeColumn(absl::Span<Piece> pieces, size_t index, ColumnKind kind) {
  size_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.outcome.columns[index].size();
  Column merged;
  merged.reserve(bytes);
  if (kind == ColumnKind::kOffsets) AppendValue<uint32_t>(merged, 0);

  uint32_t rows_before = 0;
  for (Piece& piece : pieces) {
    Column part = std::move(piece.outcome.columns[index]);
    const uint32_t raise = kind == ColumnKind::kOffsets      ? Values<uint32_t>(merged).back()
                           : kind == ColumnKind::kRowNumbers ? rows_before
                                                             : 0;
    if (raise != 0) {
      for (uint32_t& value : MutableValues<uint32_t>(part)) value += raise;
    }
    merged.append(part, kind == ColumnKind::kOffsets ? sizeof(uint32_t) : 0);
    rows_before += piece.outcome.row_count;
  }
  return merged;
}

}  // namespace

void Stage::RunCpuOnInput(Piece& piece) const {
  HostRows rows(piece.input);
  piece.outcome.row_count = rows.count();
  RunCpu(std::move(rows), piece);
}

Columns Stage::Merge(absl::Span<Piece> pieces) const {
  if (pieces.size() == 1) return std::move(pieces.front().outcome.columns);
  Columns columns;
  for (const ColumnKind kind : layout())
    columns.push_back(MergeColumn(pieces, columns.size(), kind));
  return columns;
}

}  // namespace warpstring
