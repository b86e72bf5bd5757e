#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/hash/crc32c.h"
#include "kernels/hash/digests.cuh"
#include "kernels/hash/handover.cuh"
#include "kernels/hash/murmur3.h"
#include "kernels/hash/row_hash.h"
#include "kernels/hash/xxhash.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/output_plan.h"

namespace warpstring {
namespace {

// `hash` gives a Value for DeviceBytes.
template <typename Value, typename Hash>
void HashEachRow(DeviceBatch& batch, const Hash& hash) {
  const DeviceRows rows = batch.rows();
  const OutputPlan plan(batch, {batch.piece_rows().begin(), batch.piece_rows().end()},
                        sizeof(Value));
  const OutputMap output = plan.map();
  const bool all_kept = plan.size() == rows.count;
  const Handover handover(batch, rows.bytes > kMaxDeviceHashRowBytes);
  auto* values = plan.Allocate<Value>();
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const int64_t skipped = all_kept ? 0 : output.ForRow(row).skipped;
        if (skipped == OutputMap::kDropped) return;
        const DeviceBytes bytes = {rows.data, rows.offsets[row], rows.Size(row)};
        if (bytes.size > kMaxDeviceHashRowBytes) return handover.Ask(row);
        values[row - skipped] = hash(bytes);
      },
      batch.workspace());
  batch.BeginDownload();
  plan.DownloadAsync(values, kHashValues);
  handover.Finish(batch);
}

}  // namespace

void RowHashStage::RunCuda(DeviceBatch& batch) const {
  const uint64_t seed = seed_;
  const auto short_seed = static_cast<uint32_t>(seed);
  switch (algorithm_) {
    case HashAlgorithm::kXxh3: {
      const Xxh3Secrets secrets = MakeXxh3Secrets(seed);
      return HashEachRow<uint64_t>(batch, [=] WS_KERNEL(const DeviceBytes& bytes) {
        return xxhash::Xxh3(bytes, secrets, seed);
      });
    }
    case HashAlgorithm::kXxh64:
      return HashEachRow<uint64_t>(
          batch, [=] WS_KERNEL(const DeviceBytes& bytes) { return xxhash::Xxh64(bytes, seed); });
    case HashAlgorithm::kMurmur3:
      return HashEachRow<uint64_t>(
          batch, [=] WS_KERNEL(const DeviceBytes& bytes) { return Murmur3(bytes, short_seed); });
    case HashAlgorithm::kMurmur3x128:
      return HashEachRow<Murmur3Pair>(batch, [=] WS_KERNEL(const DeviceBytes& bytes) {
        return Murmur3x128(bytes, short_seed);
      });
    case HashAlgorithm::kSparkMurmur3:
      return HashEachRow<uint64_t>(batch, [=] WS_KERNEL(const DeviceBytes& bytes) {
        return SparkMurmur3(bytes, short_seed);
      });
    case HashAlgorithm::kCrc32c: {
      const Crc32cTables* tables =
          batch.workspace().Upload(std::vector<Crc32cTables>(1, kCrc32cTables));
      return HashEachRow<uint64_t>(
          batch, [=] WS_KERNEL(const DeviceBytes& bytes) { return tables->Of(bytes); });
    }
    case HashAlgorithm::kMd5:
      return HashEachRow<Vector>(
          batch, [] WS_KERNEL(const DeviceBytes& bytes) { return digests::Md5(bytes); });
    case HashAlgorithm::kSha256:
      return HashEachRow<digests::Sha256Digest>(
          batch, [] WS_KERNEL(const DeviceBytes& bytes) { return digests::Sha256(bytes); });
    case HashAlgorithm::kHmacSha256: {
      const HmacKey key = key_;
      return HashEachRow<digests::Sha256Digest>(batch, [=] WS_KERNEL(const DeviceBytes& bytes) {
        return digests::HmacSha256(key, bytes);
      });
    }
  }
}

}  // namespace warpstring
