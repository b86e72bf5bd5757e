#include "kernels/device/launch.cuh"
#include "kernels/device/ranked_bits.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/keep_ranges.h"
#include "kernels/text/lead_bytes.cuh"
#include "kernels/text/rearrange.h"
#include "kernels/transform/mirror.cuh"

namespace warpstring {
namespace {

RankedBits MarkFirstBytesAsync(DeviceBatch& batch) {
  const DeviceRows rows = batch.rows();
  const RowFinder finder = batch.row_finder();
  return MarkBytesAsync(
      rows.bytes,
      [=] WS_KERNEL(int32_t begin, int32_t end) {
        const ByteSurroundings bytes(rows.data, begin);
        if (bytes.IsAscii()) return ~0U;
        const uint64_t leads =
            bytes.Where([](uint32_t word) { return FlagBytesIn(word, 0xc2, 0xf4); });
        return ByteSurroundings::WithoutMargins(~ContinuationsOf(
            leads, bytes, end, rows.data, finder,
            [](const uint8_t* at, int32_t left) { return SizeOfCharacter(at, left); }));
      },
      batch.workspace());
}

// Puts the bytes of each character of a mirrored vector back in order. `wide` has a bit for each
// byte that is not ASCII.
WS_DEVICE void RestoreCharacters(const DeviceRows& rows, const RowFinder& finder, int32_t begin,
                                 uint32_t wide, Vector& vector) {
  const auto visit = [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
    const uint8_t* row = rows.data + row_begin;
    const int32_t mirror = row_end - begin;  // Byte i of the row went to mirror - 1 - i.
    auto rest = static_cast<uint32_t>(wide & MaskBetween(row_begin - begin, mirror));
    while (rest != 0) {
      const CharacterPlace place =
          PlaceOfCharacter(row, row_end - row_begin, mirror - 1 - LowestOne(rest));
      const int32_t target = mirror - place.end;
      const int32_t size = place.end - place.begin;
      rest &= ~0U << (target + size);

      // Reordering is an XOR with both orders, spread over the two words that the character may
      // touch. The first of them may lie before the vector.
      uint64_t change = 0;
      for (int32_t i = 0; i < size / 2; ++i) {
        const uint64_t both = row[place.begin + i] ^ row[place.end - 1 - i];
        change |= both << (8 * i) | both << (8 * (size - 1 - i));
      }
      change <<= 8 * (target & 3);
      WS_UNROLL
      for (int i = 0; i < Vector::kWords; ++i) {
        if (i == target >> 2) vector.words[i] ^= static_cast<uint32_t>(change);
        if (i == (target >> 2) + 1) vector.words[i] ^= static_cast<uint32_t>(change >> 32);
      }
    }
  };
  finder.ForEachRowIn(begin, Min(begin + Vector::kBytes, rows.bytes), visit);
}

}  // namespace

void SliceStep::RunCuda(DeviceBatch& batch) const {
  const DeviceRows rows = batch.rows();
  const RankedBits firsts = MarkFirstBytesAsync(batch);
  const RowRanges ranges = AllocateRowRanges(batch);
  const int32_t start = start_;
  const int32_t stop = stop_;
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const int32_t begin = rows.offsets[row];
        const int32_t end = rows.offsets[row + 1];
        const int32_t before = firsts.Rank(begin);
        const int32_t length = firsts.Rank(end) - before;
        const auto locate = [&](int32_t position) {
          const int32_t index = position < 0 ? Max(position + length, 0) : position;
          if (index >= length) return end;
          return length == end - begin ? begin + index : firsts.Select(before + index, begin, end);
        };
        const int32_t first = locate(start);
        ranges.starts[row] = first;
        ranges.sizes[row] = Max(locate(stop) - first, 0);
      },
      batch.workspace());
  KeepRowRanges(batch, ranges);
}

void ReverseStep::RunCuda(DeviceBatch& batch) const {
  const DeviceRows rows = batch.rows();
  const RowFinder finder = batch.row_finder();
  uint8_t* out = batch.AllocateData(rows.bytes);
  ForEachAsync(
      rows.vectors(),
      [=] WS_KERNEL(int32_t index) {
        const int32_t begin = index * Vector::kBytes;
        Vector vector = MirroredVector(rows, finder, begin);
        uint32_t wide = 0;
        WS_UNROLL
        for (int i = 0; i < Vector::kWords; ++i) {
          wide |= PackByteFlags(vector.words[i] & kEveryByteFlag) << (4 * i);
        }
        if (wide != 0) RestoreCharacters(rows, finder, begin, wide, vector);
        StoreAligned(out, index, vector);
      },
      batch.workspace());
  batch.CommitData();
}

}  // namespace warpstring
