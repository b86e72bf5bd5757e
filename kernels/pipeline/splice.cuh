#pragma once

// Splicing on the device, for a step whose inserts lie nowhere in memory and are made as they are
// written.

#include <cstdint>

#include "kernels/device/launch.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/splice.h"

namespace warpstring {

// The output is a list of segments: one for each row's start, and one for each edit. A segment is
// an insert, and then old bytes up to the next segment.
struct SpliceSegments {
  static constexpr int32_t kNoEdit = -1;

  RowFinder finder;  // Whose rows are the segments.
  int32_t* edits;    // kNoEdit at a row's start.
  int32_t* sources;  // Where its old bytes start.
};

// Gives the batch its new offsets, within the room that ClaimRows gives. Waits.
SpliceSegments LayOutSplice(DeviceBatch& batch, const DeviceEdits& edits);

// As the SpliceRows of splice.h. For an insert whose text is null, compose(edit, from, count) gives
// 1 to 8 of its bytes, the first lowest. Until this returns, the old rows stay where they are.
template <typename Compose>
void SpliceComposedRows(DeviceBatch& batch, const DeviceEdits& edits, const Compose& compose) {
  const uint8_t* in = batch.rows().data;
  const SpliceSegments segments = LayOutSplice(batch, edits);
  const Insert* inserts = edits.inserts;
  const int32_t bytes = batch.rows().bytes;
  uint8_t* out = batch.AllocateData(bytes);
  // A thread makes eight bytes of output, however long the rows, parts and inserts are.
  ForEachAsync(
      DivideUp(bytes, 8),
      [=] WS_KERNEL(int32_t index) {
        const int32_t begin = index * 8;
        const int32_t end = Min(begin + 8, bytes);
        uint64_t word = 0;
        segments.finder.ForEachRowIn(begin, end, [&](int32_t s, int32_t s_begin, int32_t s_end) {
          const int32_t stop = Min(end, s_end);
          int32_t at = Max(begin, s_begin);
          int32_t old_begin = s_begin;
          if (const int32_t edit = segments.edits[s]; edit != SpliceSegments::kNoEdit) {
            const Insert insert = inserts[edit];
            old_begin += static_cast<int32_t>(insert.bytes());
            const int32_t insert_stop = Min(stop, old_begin);
            if (insert.text == nullptr && at < insert_stop) {
              word |= compose(edit, at - s_begin, insert_stop - at) << (8 * (at - begin));
              at = insert_stop;
            }
            int32_t i = at < insert_stop ? (at - s_begin) % insert.text_bytes : 0;
            for (; at < insert_stop; ++at) {
              word |= uint64_t{insert.text[i]} << (8 * (at - begin));
              if (++i == insert.text_bytes) i = 0;
            }
          }
          const int32_t shift = segments.sources[s] - old_begin;
          for (; at < stop; ++at) word |= uint64_t{in[at + shift]} << (8 * (at - begin));
        });
        StoreAligned(out, index, word);
      },
      batch.workspace());
  batch.CommitData();
}

}  // namespace warpstring
