#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/replace/replace_step.h"

namespace warpstring {
namespace {

constexpr int32_t kTileBytes = TileSize(64, Vector::kBytes);
constexpr int32_t kMaxExtraBytes = 3;

// Counts the characters of any range of a batch by reading at most about two tiles.
struct CharacterCounter {
  const uint8_t* data = nullptr;
  const int32_t* extra_before = nullptr;  // ExtraBytes of all earlier tiles.

  WS_HOST_DEVICE int32_t Count(int32_t begin, int32_t end) const {
    // A tile counts only if its last character cannot reach past the range.
    const int32_t first = DivideUp(begin, int32_t{kTileBytes});
    const int32_t last = Max(end - kMaxExtraBytes, 0) / kTileBytes;
    if (first >= last) return end - begin - ExtraBytes(data, begin, end, end);
    return end - begin - ExtraBytes(data, begin, first * kTileBytes, end) -
           (extra_before[last] - extra_before[first]) -
           ExtraBytes(data, last * kTileBytes, end, end);
  }
};

CharacterCounter BuildCounterAsync(const DeviceRows& rows, Workspace& workspace) {
  const int32_t tiles = rows.bytes / kTileBytes;
  auto* extra = workspace.Allocate<int32_t>(tiles + 1);
  ForEachAsync(
      tiles,
      [=] WS_KERNEL(int32_t tile) {
        const int32_t begin = tile * kTileBytes;
        uint32_t bits = 0;
        WS_UNROLL
        for (int32_t i = 0; i < kTileBytes / Vector::kBytes; ++i) {
          const auto in = LoadAligned<Vector>(rows.data + begin, i);
          bits |= in.words[0] | in.words[1] | in.words[2] | in.words[3];
        }
        const bool ascii = (bits & 0x80808080) == 0;
        extra[tile] = ascii ? 0 : ExtraBytes(rows.data, begin, begin + kTileBytes, rows.bytes);
      },
      workspace);
  PrefixSumAsync(extra, tiles, workspace);
  return {rows.data, extra};
}

const Insert* ChooseInsertsAsync(const DeviceRows& rows, const DeviceMatches& matches,
                                 const ReplacementTable& table, const CharacterCounter& counter,
                                 Workspace& workspace) {
  auto* inserts = workspace.Allocate<Insert>(matches.count);
  ForEachAsync(
      matches.count,
      [=] WS_KERNEL(int32_t m) {
        inserts[m] = table.For(matches.ids[m], [&] {
          const int32_t row_begin = rows.offsets[matches.rows[m]];
          return counter.Count(row_begin + matches.starts[m], row_begin + matches.ends[m]);
        });
      },
      workspace);
  return inserts;
}

}  // namespace

void ReplaceStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceMatches matches = matcher_->FindCuda(batch, 0);
  if (!workspace.ok()) return;
  if (matches.count == 0) {
    const std::vector<int32_t>& starts = batch.piece_bytes();
    for (size_t p = 0; p < batch.pieces().size(); ++p) {
      batch.pieces()[p]->ClaimForStep(batch.step(), starts[p + 1] - starts[p]);
    }
    return;
  }
  const ReplacementTable table = {small() ? workspace.Upload(*table_) : workspace.Resident(table_),
                                  count_};
  const CharacterCounter counter =
      has_mask_ ? BuildCounterAsync(batch.rows(), workspace) : CharacterCounter();
  SpliceRows(batch,
             {.rows = matches.rows,
              .starts = matches.starts,
              .ends = matches.ends,
              .inserts = ChooseInsertsAsync(batch.rows(), matches, table, counter, workspace),
              .count = matches.count});
}

}  // namespace warpstring
