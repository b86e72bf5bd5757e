#include "kernels/device/bit_window.cuh"
#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/device/ranked_bits.cuh"
#include "kernels/pipeline/claim_rows.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/fault_sink.cuh"
#include "kernels/transform/base64.h"
#include "kernels/transform/decoded_word.cuh"

namespace warpstring {
namespace {

// Every row is whole groups of four digits, so a vector of output is four groups, from 96 bits.
void WriteBase64DigitsAsync(const DeviceRows& in, const ByteTable& digits, DeviceBatch& batch) {
  const int32_t bytes = batch.rows().bytes;
  const RowFinder finder = batch.row_finder();
  uint8_t* out = batch.AllocateData(bytes);
  ForEachWithTableAsync<2>(
      batch.rows().vectors(), digits,
      [=] WS_KERNEL(int32_t index, const ByteTable& table) {
        const int32_t begin = index * Vector::kBytes;
        BitWindow window = {};
        uint32_t padding = 0;  // A bit for each byte of output.
        const auto take = [&](int32_t row, int32_t row_begin, int32_t row_end) {
          const int32_t source = in.offsets[row] + (begin - row_begin) / 4 * 3;
          const int32_t left = Min(in.offsets[row + 1] - source, 12);
          window.Take(BitWindow::Load(in.data, in.bytes, int64_t{8} * source),
                      6 * Max(row_begin - begin, 0), 8 * left);
          padding |= MaskBetween(DivideUp(4 * left, 3), row_end - begin);
        };
        finder.ForEachRowIn(begin, Min(begin + Vector::kBytes, bytes), take);

        const uint32_t groups[] = {
            window.words[0] >> 8, FunnelLeft(window.words[0], window.words[1], 16),
            FunnelLeft(window.words[1], window.words[2], 8), window.words[2]};
        Vector text = {};
        WS_UNROLL
        for (int i = 0; i < Vector::kBytes; ++i) {
          const uint32_t digit = table.values[groups[i / 4] >> (18 - i % 4 * 6) & 63];
          const bool pads = i % 4 >= 2 && (padding >> i & 1) != 0;
          text.words[i / 4] |= (pads ? uint32_t{'='} : digit) << (i % 4 * 8);
        }
        StoreAligned(out, index, text);
      },
      batch.workspace());
}

RankedBits MarkNonBase64Async(const DeviceRows& rows, uint8_t digit62, uint8_t digit63,
                              Workspace& workspace) {
  return MarkBytesAsync(
      rows.bytes,
      [=] WS_KERNEL(int32_t begin, int32_t /*end*/) {
        const uint64_t digits = ByteSurroundings(rows.data, begin).Where([&](uint32_t word) {
          return FlagDigitsAndLetters(word, 'z') | FlagBytesOf(word, digit62 & 0x7f) |
                 FlagBytesOf(word, digit63 & 0x7f);
        });
        return ByteSurroundings::WithoutMargins(~digits);
      },
      workspace);
}

void WriteBase64BytesAsync(const DeviceRows& in, const ByteTable& values, DeviceBatch& batch) {
  const int32_t bytes = batch.rows().bytes;
  const RowFinder finder = batch.row_finder();
  uint8_t* out = batch.AllocateData(bytes);
  ForEachWithTableAsync<2>(
      DivideUp(bytes, 8), values,
      [=] WS_KERNEL(int32_t index, const ByteTable& table) {
        const auto decode = [&](const uint8_t* row, uint32_t i) -> uint8_t {
          const uint8_t* pair = row + i + i / 3;
          return (table.values[pair[0]] << 6 | table.values[pair[1]]) >> (4 - i % 3 * 2);
        };
        StoreAligned(out, index, DecodedWord(in, finder, bytes, index, decode));
      },
      batch.workspace());
}

}  // namespace

void Base64EncodeStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  auto* offsets = workspace.Allocate<int64_t>(rows.count + 1);
  ForEachAsync(
      rows.count, [=] WS_KERNEL(int32_t row) { offsets[row] = Base64EncodedBytes(rows.Size(row)); },
      workspace);
  PrefixSumAsync(offsets, rows.count, workspace);
  ClaimRows(batch, offsets);
  WriteBase64DigitsAsync(rows, digits_, batch);
  batch.CommitData();
}

void Base64DecodeStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const std::string_view last = LastBase64Digits(alphabet_);
  const RankedBits others = MarkNonBase64Async(rows, last[0], last[1], workspace);

  const bool keep = keep_invalid_;
  const FaultSink faults = keep ? FaultSink{} : batch.faults();
  auto* offsets = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const int32_t begin = rows.offsets[row];
        const int32_t size = rows.Size(row);
        const int32_t not_digits = others.Rank(begin + size) - others.Rank(begin);
        const Base64Shape shape =
            not_digits == 0 ? Base64Shape{size, 0} : Base64Shape::Of(rows.data + begin, size);
        const bool bad_digit = not_digits > shape.padding;
        const bool bad = bad_digit || !shape.valid();
        if (bad && !keep) faults.Report(row, bad_digit ? kBadDigit : kBadLength);
        offsets[row] = bad ? size : shape.decoded_bytes();
      },
      workspace);
  PrefixSumAsync(offsets, rows.count, workspace);
  batch.SetOffsets(offsets, batch.ReadAtPieces(offsets));
  WriteBase64BytesAsync(rows, values_, batch);
  batch.CommitData();
}

}  // namespace warpstring
