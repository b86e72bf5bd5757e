#include "kernels/hash/window_hash.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/hash/hash.h"

namespace warpstring {

std::string WindowHashStage::Key() const {
  return absl::StrCat("polynomial ", hash_.window, " ", hash_.base.value, " ",
                      hash_.modulus.value());
}

absl::Span<const ColumnKind> WindowHashStage::layout() const {
  static constexpr ColumnKind kLayout[] = {ColumnKind::kOffsets, ColumnKind::kPlain,
                                           ColumnKind::kPlain};
  return kLayout;
}

void WindowHashStage::RunCpu(HostRows rows, Piece& piece) const {
  if (!piece.Charge(rows.count() * int64_t{sizeof(uint32_t)})) return;
  const RollingHash hash = hash_;
  Columns& columns = piece.outcome.columns;
  auto* offsets = ResizeColumn<int32_t>(columns[kWindowRowOffsets], rows.count() + 1);
  for (int32_t row = 0; row < rows.count(); ++row) {
    offsets[row + 1] = offsets[row] + hash.WindowsIn(static_cast<int32_t>(rows.Row(row).size()));
  }
  const int32_t total = offsets[rows.count()];
  if (!piece.Charge(total * kBytesPerWindow)) return;

  auto* positions = ResizeColumn<uint32_t>(columns[kWindowPositions], total);
  auto* values = ResizeColumn<uint64_t>(columns[kWindowValues], total);
  for (int32_t row = 0; row < rows.count(); ++row) {
    const int32_t windows = offsets[row + 1] - offsets[row];
    if (windows == 0) continue;
    const uint8_t* bytes = rows.Row(row).data();
    uint64_t value = 0;
    for (int32_t i = 0; i < hash.window; ++i) value = hash.Append(value, bytes[i]);
    for (int32_t i = 0; i < windows; ++i) {
      if (i > 0) value = hash.Roll(value, bytes + i - 1);
      *positions++ = i;
      *values++ = value;
    }
  }
}

absl::StatusOr<StagePtr> MakePolynomialWindows(int32_t window_bytes, uint64_t base,
                                               uint64_t modulus,
                                               const WindowSelection& /*selection*/) {
  if (window_bytes < 1) {
    return InvalidArgument(absl::StrCat("window_bytes must be at least 1, but is ", window_bytes),
                           {.reason = "BAD_WINDOW", .field = "window_bytes"});
  }
  if (modulus < 2 || modulus > uint64_t{1} << 63) {
    return InvalidArgument(absl::StrCat("the modulus must be from 2 to 2^63, but is ", modulus),
                           {.reason = "BAD_MODULUS", .field = "polynomial.modulus"});
  }
  const Modulus ring(modulus);
  return std::make_shared<WindowHashStage>(
      RollingHash{window_bytes, ring, ring.MakeFactor(base), ring.Power(base, window_bytes)});
}

}  // namespace warpstring
