#include <cstring>
#include <memory>

#include "kernels/arithmetic/multiply.h"
#include "kernels/device/launch.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/stage.h"

namespace warpstring {
namespace {

// Unsigned, since that wraps and has the same low 32 bits.
WS_HOST_DEVICE uint32_t Product(uint64_t pair) {
  return static_cast<uint32_t>(pair) * static_cast<uint32_t>(pair >> 32);
}

void MultiplyAsync(const DeviceRows& rows, uint32_t* products, Workspace& workspace) {
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        products[row] = Product(LoadAligned<uint64_t>(rows.data, row));
      },
      workspace);
}

class Multiply final : public Stage {
 public:
  std::string Key() const override { return "multiply"; }

  absl::Span<const ColumnKind> layout() const override {
    static constexpr ColumnKind kLayout[] = {ColumnKind::kPlain};
    return kLayout;
  }

  void RunCpu(HostRows rows, Piece& piece) const override {
    if (!piece.Charge(rows.count() * int64_t{sizeof(uint32_t)})) return;
    auto* products = ResizeColumn<uint32_t>(piece.outcome.columns[kProducts], rows.count());
    for (int32_t row = 0; row < rows.count(); ++row) {
      uint64_t pair = 0;
      std::memcpy(&pair, rows.Row(row).data(), sizeof(pair));
      products[row] = Product(pair);
    }
  }

  void RunCuda(DeviceBatch& batch) const override {
    batch.ChargePerRow(sizeof(uint32_t));
    auto* products = batch.workspace().Allocate<uint32_t>(batch.rows().count);
    MultiplyAsync(batch.rows(), products, batch.workspace());
    batch.BeginDownload();
    batch.DownloadPerRowAsync(products, kProducts);
    batch.Finish();
  }
};

}  // namespace

std::string PairFactors(absl::Span<const int32_t> left, absl::Span<const int32_t> right) {
  Column pairs;
  auto* factors = ResizeColumn<int32_t>(pairs, 2 * std::ssize(left));
  for (size_t i = 0; i < left.size(); ++i) {
    factors[2 * i] = left[i];
    factors[2 * i + 1] = right[i];
  }
  return pairs;
}

StagePtr MakeMultiply() { return std::make_shared<Multiply>(); }

}  // namespace warpstring
