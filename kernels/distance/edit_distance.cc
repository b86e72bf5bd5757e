#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/distance/device_pairs.h"
#include "kernels/distance/device_symbols.h"
#include "kernels/distance/host_pair.h"
#include "kernels/distance/stages.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/stage.h"

namespace warpstring {
namespace {

// A right row up to this size is its stage's key, so that requests with the same one share batches.
constexpr int32_t kLongestRightInKey = 256;

class EditDistanceStage final : public Stage {
 public:
  EditDistanceStage(std::optional<RowTable> right, int64_t expansion)
      : right_(std::move(right)), stride_(right_ ? 1 : 2), expansion_(expansion) {}

  std::string Key() const override {
    if (!right_) return "edit_distance";
    if (right_->bytes() > kLongestRightInKey) {
      return absl::StrCat("edit_distance@", reinterpret_cast<uintptr_t>(this));
    }
    const absl::Span<const uint8_t> row = right_->Row(0);
    return "edit_distance:" + std::string(row.begin(), row.end());
  }

  absl::Span<const ColumnKind> layout() const override {
    static constexpr ColumnKind kLayout[] = {ColumnKind::kPlain};
    return kLayout;
  }

  int64_t expansion() const override { return expansion_; }

  void RunCpu(HostRows rows, Piece& piece) const override {
    const int32_t count = rows.count() / stride_;
    piece.outcome.row_count = count;
    if (!piece.Charge(count * int64_t{sizeof(uint32_t)})) return;
    auto* distances = ResizeColumn<uint32_t>(piece.outcome.columns[kEditDistances], count);
    HostPairs pairs(piece);
    for (int32_t i = 0; i < count && piece.wanted(); ++i) {
      distances[i] =
          pairs.Distance(rows.Row(i * stride_), right_ ? right_->Row(0) : rows.Row(2 * i + 1));
    }
  }

  void RunCuda(DeviceBatch& batch) const override {
    Workspace& workspace = batch.workspace();
    const absl::Span<Piece* const> pieces = batch.pieces();
    std::vector<int32_t> starts = batch.piece_rows();
    for (int32_t& start : starts) start /= stride_;
    for (Piece* piece : pieces) {
      piece->outcome.row_count /= stride_;
      if (piece->live() && !SuitsDevice(piece->input))
        piece->outcome.fallback_reason = kLopsidedPair;
    }
    batch.ChargePerRow(sizeof(uint32_t));

    const DeviceSymbols left = DecodeSymbolsAsync(batch.rows(), workspace);
    const DeviceSymbols right =
        right_ ? DecodeSymbolsAsync(right_->OnDevice(workspace), workspace) : DeviceSymbols();
    auto* distances = workspace.Allocate<uint32_t>(starts.back());
    const auto wanted = [&] { return std::ranges::any_of(pieces, &Piece::live); };
    DevicePairs pairs(starts.back(), wanted, workspace);
    // Live pieces that are neighbours share their launches.
    for (size_t p = 0; p < pieces.size(); ++p) {
      const int32_t begin = starts[p];
      while (p < pieces.size() && pieces[p]->live()) ++p;
      for (int32_t first = begin; first < starts[p] && wanted(); first += pairs.capacity()) {
        const int32_t count = Min(starts[p] - first, pairs.capacity());
        ListRowPairsAsync(left, right, first, count, pairs.pairs(), workspace);
        pairs.Measure(count, distances, first);
      }
    }
    batch.BeginDownload();
    batch.DownloadRangesAsync(distances, starts, kEditDistances);
    batch.Finish();
  }

 private:
  bool SuitsDevice(const Input& input) const {
    int64_t other = right_ ? right_->bytes() : 0;
    if (PairSuitsDevice(input.bytes() + other, 0)) return true;
    bool suits = true;
    int64_t row = 0;
    input.ForEachRow([&](std::string_view bytes) {
      if (++row % stride_ != 0) {
        other = std::ssize(bytes);
      } else if (!PairSuitsDevice(std::ssize(bytes), other)) {
        suits = false;
      }
    });
    return suits;
  }

  std::optional<RowTable> right_;
  int32_t stride_;
  int64_t expansion_;
};

}  // namespace

StagePtr MakeEditDistanceStage(std::optional<RowTable> right, int64_t expansion) {
  return std::make_shared<EditDistanceStage>(std::move(right), expansion);
}

}  // namespace warpstring
