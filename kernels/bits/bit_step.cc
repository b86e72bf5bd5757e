#include "kernels/bits/bit_step.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/bits/bits.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

using Kind = BitMotion::Kind;

// Copies `count` bits, at most 8, that all land in one byte.
void CopyWithinByte(const uint8_t* in, int64_t from, uint8_t* out, int64_t to, int64_t count) {
  uint32_t pair = in[from / 8] << 8;
  if (from % 8 + count > 8) pair |= in[from / 8 + 1];
  const uint32_t ones = (1U << count) - 1;
  const uint32_t bits = pair >> (16 - from % 8 - count) & ones;
  const int64_t shift = 8 - to % 8 - count;
  out[to / 8] = (out[to / 8] & ~(ones << shift)) | bits << shift;
}

// Between two buffers. It reads no byte that holds none of the bits.
void CopyBits(const uint8_t* __restrict in, int64_t from, uint8_t* __restrict out, int64_t to,
              int64_t count) {
  const int64_t head = std::min(count, -to & 7);
  if (head > 0) CopyWithinByte(in, from, out, to, head);
  from += head;
  to += head;
  count -= head;

  const int64_t bytes = count / 8;
  const uint8_t* source = in + from / 8;
  uint8_t* target = out + to / 8;
  if (from % 8 == 0) {
    std::copy_n(source, bytes, target);
  } else {
    // A product, as SSE2 has no shift of single bytes.
    const auto scale = static_cast<uint16_t>(1U << from % 8);
    for (int64_t i = 0; i < bytes; ++i) {
      const auto pair = static_cast<uint16_t>(source[i] << 8 | source[i + 1]);
      target[i] = static_cast<uint16_t>(uint32_t{pair} * scale) >> 8;
    }
  }
  if (count % 8 != 0) CopyWithinByte(in, from + bytes * 8, out, to + bytes * 8, count % 8);
}

template <Kind kKind>
Column MoveRows(const BitMotion& motion, const HostRows& rows) {
  Column moved;
  if constexpr (kKind == Kind::kMove)
    moved.assign(reinterpret_cast<const char*>(rows.data()), rows.bytes());
  auto* data = ResizeColumn<uint8_t>(moved, rows.bytes());
  for (int32_t row = 0; row < rows.count(); ++row) {
    const absl::Span<const uint8_t> in = rows.Row(row);
    if (in.empty()) continue;
    uint8_t* out = data + rows.offsets()[row];
    motion.ForEachRun<kKind>(std::ssize(in) * 8, [&](int64_t begin, int64_t end, int64_t distance) {
      if (begin < end) CopyBits(in.data(), begin - distance, out, begin, end - begin);
    });
  }
  return moved;
}

absl::Status OutsideRow(const std::string& message, const std::string& field) {
  return MakeError(absl::StatusCode::kOutOfRange, "move_bits: " + message,
                   {.reason = "BITS_OUT_OF_RANGE", .field = field});
}

}  // namespace

std::string BitStep::Key() const {
  return absl::StrCat("bits ", static_cast<int>(motion_.kind), " ", motion_.delta, " ",
                      motion_.start, " ", motion_.count);
}

absl::Status BitStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  std::optional<RowFault> fault;
  switch (motion_.kind) {
    case Kind::kShift:
      rows.SetData(MoveRows<Kind::kShift>(motion_, rows));
      break;
    case Kind::kRotate:
      rows.SetData(MoveRows<Kind::kRotate>(motion_, rows));
      break;
    case Kind::kMove:
      for (int32_t row = 0; row < rows.count() && !fault; ++row) {
        if (std::ssize(rows.Row(row)) < motion_.MinRowBytes()) fault = {.row = row};
      }
      if (fault) rows.KeepFirst(fault->row);
      rows.SetData(MoveRows<Kind::kMove>(motion_, rows));
      break;
  }
  return StatusOf(fault);
}

absl::Status BitStep::Explain(uint8_t /*cause*/) const {
  return OutsideRow(absl::StrCat("the row is shorter than the ", motion_.MinRowBytes(),
                                 " bytes that the two ranges need"),
                    "");
}

StepPtr MakeShiftBits(int64_t delta) {
  return std::make_shared<BitStep>(
      BitMotion{Kind::kShift, std::clamp(delta, -kBeyondAnyRow, kBeyondAnyRow)});
}

StepPtr MakeRotateBits(int64_t delta) {
  return std::make_shared<BitStep>(BitMotion{Kind::kRotate, delta});
}

absl::StatusOr<StepPtr> MakeMoveBits(int64_t start, int64_t count, int64_t delta) {
  if (count < 0) {
    return InvalidArgument(absl::StrCat("move_bits: count is ", count, " but cannot be negative"),
                           {.reason = "NEGATIVE_SIZE", .field = "move_bits.count"});
  }
  if (start < 0 || start >= kBeyondAnyRow) {
    return OutsideRow(absl::StrCat("start ", start, " is outside every row"), "move_bits.start");
  }
  if (count >= kBeyondAnyRow) {
    return OutsideRow(absl::StrCat("no row has ", count, " bits"), "move_bits.count");
  }
  if (delta < -start || delta >= kBeyondAnyRow) {
    return OutsideRow(absl::StrCat("delta ", delta, " from start ", start, " is outside every row"),
                      "move_bits.delta");
  }
  return std::make_shared<BitStep>(BitMotion{Kind::kMove, delta, start, count});
}

}  // namespace warpstring
