#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/claim_rows.h"
#include "kernels/pipeline/row_index.h"
#include "kernels/pipeline/splice.cuh"

namespace warpstring {
namespace {

struct NoComposedInserts {
  WS_HOST_DEVICE uint64_t operator()(int32_t /*edit*/, int32_t /*from*/, int32_t /*count*/) const {
    return 0;
  }
};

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

SpliceSegments LayOutAsync(const DeviceRows& in, const DeviceRows& out, const DeviceEdits& edits,
                           const EditIndex& index, Workspace& workspace) {
  const int32_t count = in.count + edits.count;
  auto* offsets = workspace.Allocate<int32_t>(count + 1);
  SpliceSegments segments = {.edits = workspace.Allocate<int32_t>(count + 1),
                             .sources = workspace.Allocate<int32_t>(count + 1)};
  ForEachAsync(
      in.count + 1,
      [=] WS_KERNEL(int32_t row) {
        const int32_t s = row + index.first_edits[row];
        offsets[s] = out.offsets[row];
        segments.edits[s] = SpliceSegments::kNoEdit;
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
        offsets[s] = out.offsets[row] + static_cast<int32_t>(Min<int64_t>(start, out.Size(row)));
        segments.edits[s] = e;
        segments.sources[s] = in.offsets[row] + edits.ends[e];
      },
      workspace);
  segments.finder =
      BuildRowFinderAsync({.offsets = offsets, .count = count, .bytes = out.bytes}, workspace);
  return segments;
}

}  // namespace

SpliceSegments LayOutSplice(DeviceBatch& batch, const DeviceEdits& edits) {
  Workspace& workspace = batch.workspace();
  const DeviceRows in = batch.rows();
  if (int64_t{in.count} + edits.count > kMaxBufferBytes) {
    workspace.Update(absl::ResourceExhaustedError("the batch has too many edits for one launch"));
    return {};
  }
  const EditIndex index = IndexAsync(in, edits, workspace);
  ClaimRows(batch, index.offsets);
  return LayOutAsync(in, batch.rows(), edits, index, workspace);
}

void SpliceRows(DeviceBatch& batch, const DeviceEdits& edits) {
  SpliceComposedRows(batch, edits, NoComposedInserts());
}

}  // namespace warpstring
