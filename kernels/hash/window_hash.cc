#include "kernels/hash/window_hash.h"

#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/hash/hash.h"
#include "kernels/hash/host_bytes.h"
#include "kernels/hash/window_picker.h"

namespace warpstring {
namespace {

// A long row is hashed in parts, between which the work may stop.
constexpr int32_t kWindowsAtOnce = 4096;

// The result's size is known beforehand, so this needs no WindowPicker.
void RollEveryWindow(const RollingHash hash, const HostRows& rows, Piece& piece) {
  if (!piece.Charge(rows.count() * int64_t{sizeof(uint32_t)})) return;
  Columns& columns = piece.outcome.columns;
  auto* offsets = ResizeColumn<int32_t>(columns[kWindowRowOffsets], rows.count() + 1);
  for (int32_t row = 0; row < rows.count(); ++row) {
    offsets[row + 1] = offsets[row] + hash.WindowsIn(static_cast<int32_t>(rows.Row(row).size()));
  }
  const int32_t total = offsets[rows.count()];
  if (!piece.Charge(total * WindowHashStage::kBytesPerWindow)) return;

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

absl::StatusOr<WindowFilter> CheckWindows(int32_t window_bytes, const WindowSelection& selection) {
  if (window_bytes < 1) {
    return InvalidArgument(absl::StrCat("window_bytes must be at least 1, but is ", window_bytes),
                           {.reason = "BAD_WINDOW", .field = "window_bytes"});
  }
  if (selection.minimizer_span && selection.scaled) {
    return InvalidArgument("minimizer_span and scaled exclude each other",
                           {.reason = "BAD_SELECTION", .field = "scaled"});
  }
  const int32_t span = selection.minimizer_span.value_or(1);
  const int64_t scaled = selection.scaled.value_or(1);
  if (span < 1 || scaled < 1) {
    const char* field = span < 1 ? "minimizer_span" : "scaled";
    return InvalidArgument(
        absl::StrCat(field, " must be at least 1, but is ", Min<int64_t>(span, scaled)),
        {.reason = "BAD_SELECTION", .field = field});
  }
  if (scaled == 1) return WindowFilter{.span = span};
  return WindowFilter{.max_hash = static_cast<uint64_t>(0x1p64 / static_cast<double>(scaled))};
}

}  // namespace

absl::Span<const ColumnKind> WindowHashStage::layout() const {
  static constexpr ColumnKind kLayout[] = {ColumnKind::kOffsets, ColumnKind::kPlain,
                                           ColumnKind::kPlain};
  return kLayout;
}

std::string PolynomialWindowsStage::Key() const {
  return absl::StrCat("polynomial ", hash_.window, " ", hash_.base.value, " ",
                      hash_.modulus.value(), " ", filter_.span, " ", filter_.max_hash);
}

void PolynomialWindowsStage::RunCpu(HostRows rows, Piece& piece) const {
  if (filter_.keeps_all()) return RollEveryWindow(hash_, rows, piece);
  const RollingHash hash = hash_;
  WindowPicker picker(filter_, rows.count(), piece);
  for (int32_t row = 0; row < rows.count() && piece.live(); ++row) {
    const uint8_t* bytes = rows.Row(row).data();
    const int32_t windows = hash.WindowsIn(static_cast<int32_t>(rows.Row(row).size()));
    picker.BeginRow(windows);
    uint64_t value = 0;
    for (int32_t i = 0; windows > 0 && i < hash.window; ++i) value = hash.Append(value, bytes[i]);
    for (int32_t first = 0; first < windows && piece.live(); first += kWindowsAtOnce) {
      for (int32_t at = first; at < Min(first + kWindowsAtOnce, windows); ++at) {
        if (at > 0) value = hash.Roll(value, bytes + at - 1);
        picker.Add(at, value);
      }
    }
    picker.EndRow();
  }
  picker.Flush();
}

DnaWindowsStage::DnaWindowsStage(const DnaHash& hash, const WindowFilter& filter)
    : hash_(hash), filter_(filter), limit_(kMaxDnaRowWork, hash.window, "lower window_bytes") {}

std::string DnaWindowsStage::Key() const {
  return absl::StrCat("dna ", hash_.window, " ", hash_.seed, " ", filter_.span, " ",
                      filter_.max_hash);
}

[[gnu::flatten]] void DnaWindowsStage::RunCpu(HostRows rows, Piece& piece) const {
  limit_.Enforce(rows, piece);
  const DnaHash hash = hash_;
  WindowPicker picker(filter_, rows.count(), piece);
  const int32_t strand_bytes = Min(kWindowsAtOnce + hash.window, rows.bytes()) + 3;
  std::vector<uint8_t> strands(2 * strand_bytes);
  uint8_t* const forward = strands.data();
  uint8_t* const reverse = forward + strand_bytes;
  for (int32_t row = 0; row < rows.count() && piece.live(); ++row) {
    const int32_t windows = Max(static_cast<int32_t>(rows.Row(row).size()) - hash.window + 1, 0);
    picker.BeginRow(windows);
    for (int32_t first = 0; first < windows && piece.live(); first += kWindowsAtOnce) {
      const uint8_t* bytes = rows.Row(row).data() + first;
      const int32_t size = Min(kWindowsAtOnce, windows - first) + hash.window - 1;
      for (int32_t i = 0; i < size; ++i) forward[i] = DnaHash::Upper(bytes[i]);
      for (int32_t i = 0; i < size; ++i) reverse[i] = DnaHash::Complement(forward[size - 1 - i]);
      for (int32_t end = 1, bases = 0; end <= size; ++end) {
        bases = DnaHash::IsBase(forward[end - 1]) ? bases + 1 : 0;
        const int32_t at = end - hash.window;
        if (bases >= hash.window) {
          // An index, as a branch would go the wrong way half of the time.
          const uint8_t* const kmers[] = {forward + at, reverse + size - end};
          const bool reversed = hash.ReverseIsLesser(HostBytes{kmers[0], hash.window},
                                                     HostBytes{kmers[1], hash.window});
          picker.Add(first + at,
                     hash.Of(HostBytes{kmers[static_cast<int>(reversed)], hash.window}));
        } else if (at >= 0) {
          picker.EndStretch();
        }
      }
    }
    picker.EndRow();
  }
  picker.Flush();
}

absl::StatusOr<StagePtr> MakePolynomialWindows(int32_t window_bytes, uint64_t base,
                                               uint64_t modulus, const WindowSelection& selection) {
  const absl::StatusOr<WindowFilter> filter = CheckWindows(window_bytes, selection);
  if (!filter.ok()) return filter.status();
  if (modulus < 2 || modulus > uint64_t{1} << 63) {
    return InvalidArgument(absl::StrCat("the modulus must be from 2 to 2^63, but is ", modulus),
                           {.reason = "BAD_MODULUS", .field = "polynomial.modulus"});
  }
  const Modulus ring(modulus);
  return std::make_shared<PolynomialWindowsStage>(
      RollingHash{window_bytes, ring, ring.MakeFactor(base), ring.Power(base, window_bytes)},
      *filter);
}

absl::StatusOr<StagePtr> MakeDnaWindows(int32_t window_bytes, uint32_t seed,
                                        const WindowSelection& selection) {
  const absl::StatusOr<WindowFilter> filter = CheckWindows(window_bytes, selection);
  if (!filter.ok()) return filter.status();
  if (window_bytes > kMaxDnaWindowBytes) {
    return LimitExceeded(
        absl::StrCat("window_bytes is ", window_bytes, ", over the limit of ", kMaxDnaWindowBytes,
                     " for dna"),
        {.reason = "WINDOW_TOO_LARGE", .field = "window_bytes", .needed = window_bytes});
  }
  return std::make_shared<DnaWindowsStage>(DnaHash{window_bytes, seed}, *filter);
}

}  // namespace warpstring
