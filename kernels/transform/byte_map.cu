#include "kernels/device/launch.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/transform/byte_map.h"
#include "kernels/transform/mirror.cuh"

namespace warpstring {
namespace {

WS_DEVICE Vector MapVector(const Vector& in, const ByteTable& table) {
  Vector mapped = {};
  WS_UNROLL
  for (int i = 0; i < Vector::kBytes; ++i) {
    mapped.words[i / 4] |= uint32_t{table.values[in.Byte(i)]} << (i % 4 * 8);
  }
  return mapped;
}

}  // namespace

void ByteMapStep::RunCuda(DeviceBatch& batch) const {
  const DeviceRows rows = batch.rows();
  uint8_t* out = batch.AllocateData(rows.bytes);
  if (reverses_) {
    const RowFinder finder = batch.row_finder();
    ForEachWithTableAsync<2>(
        rows.vectors(), table_,
        [=] WS_KERNEL(int32_t index, const ByteTable& table) {
          const Vector mirrored = MirroredVector(rows, finder, index * Vector::kBytes);
          StoreAligned(out, index, MapVector(mirrored, table));
        },
        batch.workspace());
  } else {
    ForEachWithTableAsync<4>(
        rows.vectors(), table_,
        [=] WS_KERNEL(int32_t index, const ByteTable& table) {
          StoreAligned(out, index, MapVector(LoadAligned<Vector>(rows.data, index), table));
        },
        batch.workspace());
  }
  batch.CommitData();
}

}  // namespace warpstring
