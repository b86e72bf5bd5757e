#include <memory>
#include <utility>

#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/stage.h"
#include "kernels/transform/transform.h"

namespace warpstring {
namespace {

int64_t ReplyBytes(int64_t bytes, int64_t rows) { return bytes + rows * int64_t{sizeof(int32_t)}; }

class RowsOutput final : public Stage {
 public:
  std::string Key() const override { return "rows"; }

  absl::Span<const ColumnKind> layout() const override {
    static constexpr ColumnKind kLayout[] = {ColumnKind::kPlain, ColumnKind::kOffsets};
    return kLayout;
  }

  void RunCpu(HostRows rows, Piece& piece) const override {
    if (!piece.Charge(ReplyBytes(rows.bytes(), rows.count()))) return;
    piece.outcome.columns = std::move(rows).TakeColumns();
  }

  void RunCuda(DeviceBatch& batch) const override {
    const std::vector<int32_t>& starts = batch.piece_bytes();
    for (size_t p = 0; p < batch.pieces().size(); ++p) {
      Piece& piece = *batch.pieces()[p];
      piece.Charge(ReplyBytes(starts[p + 1] - starts[p], piece.outcome.row_count));
    }
    batch.BeginDownload();
    batch.DownloadRangesAsync(batch.rows().data, starts, kTransformData);
    batch.DownloadOffsetsAsync(batch.rows().offsets, starts, kTransformOffsets);
    batch.Finish();
  }
};

}  // namespace

StagePtr MakeRowsOutput() { return std::make_shared<RowsOutput>(); }

}  // namespace warpstring
