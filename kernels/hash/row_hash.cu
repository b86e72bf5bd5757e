#include "kernels/device/launch.cuh"
#include "kernels/hash/murmur3.h"
#include "kernels/hash/row_hash.h"
#include "kernels/hash/xxhash.cuh"
#include "kernels/pipeline/device_batch.h"

namespace warpstring {
namespace {

// Skips rows that are too long, and flags their pieces in `declined`.
template <HashAlgorithm kAlgorithm>
void HashRowsAsync(const DeviceRows& rows, uint64_t seed, uint64_t* values,
                   const PieceFinder& pieces, uint32_t* declined, Workspace& workspace) {
  const Xxh3Secrets secrets = MakeXxh3Secrets(seed);
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const DeviceBytes bytes = {rows.data, rows.offsets[row], rows.Size(row)};
        if (bytes.size > kMaxDeviceHashRowBytes) {
          AtomicOr(declined + pieces.PieceOf(row), 1);
        } else if (kAlgorithm == HashAlgorithm::kXxh3) {
          values[row] = xxhash::Xxh3(bytes, secrets, seed);
        } else if (kAlgorithm == HashAlgorithm::kXxh64) {
          values[row] = xxhash::Xxh64(bytes, seed);
        } else {
          values[row] = Murmur3(bytes, static_cast<uint32_t>(seed));
        }
      },
      workspace);
}

}  // namespace

void RowHashStage::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const bool may_decline = rows.bytes > kMaxDeviceHashRowBytes;
  const PieceFinder pieces = may_decline ? batch.piece_finder() : PieceFinder{};
  auto* declined = workspace.AllocateFilled<uint32_t>(pieces.count, 0);
  auto* values = workspace.Allocate<uint64_t>(rows.count);
  switch (algorithm_) {
    case HashAlgorithm::kXxh3:
      HashRowsAsync<HashAlgorithm::kXxh3>(rows, seed_, values, pieces, declined, workspace);
      break;
    case HashAlgorithm::kXxh64:
      HashRowsAsync<HashAlgorithm::kXxh64>(rows, seed_, values, pieces, declined, workspace);
      break;
    default:
      HashRowsAsync<HashAlgorithm::kMurmur3>(rows, seed_, values, pieces, declined, workspace);
      break;
  }
  batch.ChargePerRow(sizeof(uint64_t));

  batch.BeginDownload();
  Column flags;
  workspace.DownloadAsync(declined, 0, pieces.count, flags);
  batch.DownloadPerRowAsync(values, kHashValues);
  batch.Finish();
  for (size_t p = 0; p < Values<uint32_t>(flags).size(); ++p) {
    Piece& piece = *batch.pieces()[p];
    if (Values<uint32_t>(flags)[p] != 0 && piece.live()) piece.outcome.fallback_reason = "long_row";
  }
}

}  // namespace warpstring
