#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/claim_rows.h"
#include "kernels/pipeline/row_index.h"
#include "kernels/pipeline/splice.h"

namespace warpstring {
namespace {

// The output is a list of segments: one for each row's start, and one for each edit. A segment is
// an insert, and then old bytes up to the next segment.
struct Segments {
  int32_t* offsets;  // In the output; count + 1 values.
  int32_t* edits;    // kNoEdit at a row's start.
  int32_t* sources;  // Where its old bytes start.
  int32_t count;
};

constexpr int32_t kNoEdit = -1;

// Where the edits lie among the rows.
struct EditIndex {
  int32_t* first_edits;  // For each row, and then the number of edits.
  int64_t* growth;       // What all earlier edits add, for each edit and then in all.
  int64_t* offsets;      // Of the new rows, if all have room.
};

EditIndex IndexAsync(const DeviceRows& rows, const DeviceEdits& edits, Workspace& workspace) {
  const EditIndex index = {workspace.Allocate<int32_t>(rows.count + 1),
                           workspace.Allocate<int64_t>(edits.count + 1),
                           workspace.Allocate<int64_t>(rows.count + 1)};
  ForEachAsync(
      edits.count + 1,
      [=] WS_KERNEL(int32_t e) {
        index.growth[e] =
            e == edits.count ? 0 : edits.inserts[e].bytes() - (edits.ends[e] - edits.starts[e]);
      },
      workspace);
  PrefixSumAsync(index.growth, edits.count, workspace);
  ForEachAsync(
      rows.count + 1,
      [=] WS_KERNEL(int32_t row) {
        const int32_t first = FirstNotBelow(edits.rows, 0, edits.count, row);
        index.first_edits[row] = first;
        index.offsets[row] = rows.offsets[row] + index.growth[first];
      },
      workspace);
  return index;
}

Segments LayOutAsync(const DeviceRows& in, const DeviceRows& out, const DeviceEdits& edits,
                     const EditIndex& index, Workspace& workspace) {
  const int32_t count = in.count + edits.count;
  const Segments segments = {workspace.Allocate<int32_t>(count + 1),
                             workspace.Allocate<int32_t>(count + 1),
                             workspace.Allocate<int32_t>(count + 1), count};
  ForEachAsync(
      in.count + 1,
      [=] WS_KERNEL(int32_t row) {
        const int32_t s = row + index.first_edits[row];
        segments.offsets[s] = out.offsets[row];
        segments.edits[s] = kNoEdit;
        segments.sources[s] = in.offsets[row];
      },
      workspace);
  ForEachAsync(
      edits.count,
      [=] WS_KERNEL(int32_t e) {
        const int32_t row = edits.rows[e];
        const int32_t s = row + e + 1;
        const int64_t start =
            edits.starts[e] + index.growth[e] - index.growth[index.first_edits[row]];
        // A row that got no room is empty.
        segments.offsets[s] =
            out.offsets[row] + static_cast<int32_t>(Min<int64_t>(start, out.Size(row)));
        segments.edits[s] = e;
        segments.sources[s] = in.offsets[row] + edits.ends[e];
      },
      workspace);
  return segments;
}

// A thread makes eight bytes of output, however long the rows, parts and inserts are.
void WriteAsync(const uint8_t* in, const Segments& segments, const Insert* inserts, int32_t bytes,
                uint8_t* out, Workspace& workspace) {
  const RowFinder finder = BuildRowFinderAsync(
      {.offsets = segments.offsets, .count = segments.count, .bytes = bytes}, workspace);
  ForEachAsync(
      DivideUp(bytes, 8),
      [=] WS_KERNEL(int32_t index) {
        const int32_t begin = index * 8;
        const int32_t end = Min(begin + 8, bytes);
        uint64_t word = 0;
        finder.ForEachRowIn(begin, end, [&](int32_t s, int32_t s_begin, int32_t s_end) {
          const int32_t stop = Min(end, s_end);
          int32_t at = Max(begin, s_begin);
          int32_t old_begin = s_begin;
          if (const int32_t edit = segments.edits[s]; edit != kNoEdit) {
            const Insert insert = inserts[edit];
            old_begin += static_cast<int32_t>(insert.bytes());
            int32_t i = at < old_begin ? (at - s_begin) % insert.text_bytes : 0;
            for (; at < Min(stop, old_begin); ++at) {
              word |= uint64_t{insert.text[i]} << (8 * (at - begin));
              if (++i == insert.text_bytes) i = 0;
            }
          }
          const int32_t shift = segments.sources[s] - old_begin;
          for (; at < stop; ++at) word |= uint64_t{in[at + shift]} << (8 * (at - begin));
        });
        StoreAligned(out, index, word);
      },
      workspace);
}

}  // namespace

void SpliceRows(DeviceBatch& batch, const DeviceEdits& edits) {
  Workspace& workspace = batch.workspace();
  const DeviceRows in = batch.rows();
  if (int64_t{in.count} + edits.count > kMaxBufferBytes) {
    workspace.Update(absl::ResourceExhaustedError("the batch has too many edits for one launch"));
    return;
  }
  const EditIndex index = IndexAsync(in, edits, workspace);
  ClaimRows(batch, index.offsets);
  const DeviceRows out = batch.rows();
  const Segments segments = LayOutAsync(in, out, edits, index, workspace);
  WriteAsync(in.data, segments, edits.inserts, out.bytes, batch.AllocateData(out.bytes), workspace);
  batch.CommitData();
}

}  // namespace warpstring
