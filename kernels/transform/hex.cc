#include "kernels/transform/hex.h"

#include <memory>
#include <utility>

#include "kernels/transform/decode_rows.h"
#include "kernels/transform/transform.h"

namespace warpstring {
namespace {

std::optional<uint8_t> FindFault(absl::Span<const uint8_t> row) {
  uint8_t bad_digits = 0;  // No early exit, so that the loop is vectorised.
  for (const uint8_t byte : row) bad_digits |= IsHexDigit(byte) ? 0 : 1;
  if (bad_digits != 0) return HexDecodeStep::kBadDigit;
  if (row.size() % 2 != 0) return HexDecodeStep::kOddLength;
  return std::nullopt;
}

}  // namespace

absl::Status HexEncodeStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  const int64_t bytes = rows.bytes();
  const uint8_t* in = rows.data();
  Column encoded;
  auto* out = ResizeColumn<uint8_t>(encoded, 2 * bytes);
  for (int64_t i = 0; i < bytes; ++i) {
    const uint8_t byte = in[i];
    out[2 * i] = HexDigit(byte >> 4);
    out[2 * i + 1] = HexDigit(byte & 15);
  }
  for (int32_t& offset : rows.mutable_offsets()) offset *= 2;
  rows.SetData(std::move(encoded));
  return absl::OkStatus();
}

absl::Status HexDecodeStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  const auto decode = [](absl::Span<const uint8_t> row, uint8_t*& end) {
    const std::optional<uint8_t> cause = FindFault(row);
    if (cause) return cause;
    uint8_t* const out = end;
    for (size_t i = 0; i < row.size() / 2; ++i) out[i] = HexValue(row[2 * i], row[2 * i + 1]);
    end += row.size() / 2;
    return cause;
  };
  return StatusOf(DecodeEachRow(rows, keep_invalid_, decode));
}

absl::Status HexDecodeStep::Explain(uint8_t cause) const {
  return BadEncoding(cause == kBadDigit ? "the row holds a byte that is no hexadecimal digit"
                                        : "the row has an odd number of hexadecimal digits");
}

StepPtr MakeHexEncode() { return std::make_shared<HexEncodeStep>(); }

StepPtr MakeHexDecode(bool keep_invalid) { return std::make_shared<HexDecodeStep>(keep_invalid); }

}  // namespace warpstring
