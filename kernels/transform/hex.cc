#include "kernels/transform/hex.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "kernels/core/error.h"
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
  Column decoded;
  auto* const first = ResizeColumn<uint8_t>(decoded, MaxOutputBytes(rows.bytes()));
  uint8_t* out = first;
  const absl::Span<int32_t> offsets = rows.mutable_offsets();
  std::optional<RowFault> fault;
  for (int32_t row = 0; row < rows.count() && !fault; ++row) {
    const absl::Span<const uint8_t> in = rows.Row(row);
    offsets[row] = static_cast<int32_t>(out - first);
    if (const auto cause = FindFault(in); !cause) {
      for (size_t i = 0; i < in.size() / 2; ++i) out[i] = HexValue(in[2 * i], in[2 * i + 1]);
      out += in.size() / 2;
    } else if (keep_invalid_) {
      out = std::ranges::copy(in, out).out;
    } else {
      fault = {row, *cause};
    }
  }
  if (fault) rows.KeepFirst(fault->row);
  rows.mutable_offsets().back() = static_cast<int32_t>(out - first);
  rows.SetData(std::move(decoded));
  return StatusOf(fault);
}

absl::Status HexDecodeStep::Explain(uint8_t cause) const {
  return InvalidArgument(
      std::string(cause == kBadDigit ? "decode: the row holds a byte that is no hexadecimal digit"
                                     : "decode: the row has an odd number of hexadecimal digits") +
          " (the step can be told to keep invalid rows)",
      {.reason = "BAD_ENCODING"});
}

StepPtr MakeHexEncode() { return std::make_shared<HexEncodeStep>(); }

StepPtr MakeHexDecode(bool keep_invalid) { return std::make_shared<HexDecodeStep>(keep_invalid); }

}  // namespace warpstring
