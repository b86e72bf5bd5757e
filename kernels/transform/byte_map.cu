#include "kernels/device/launch.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/transform/byte_map.h"

namespace warpstring {

void ByteMapStep::RunCuda(DeviceBatch& batch) const {
  const DeviceRows rows = batch.rows();
  uint8_t* out = batch.AllocateData(rows.bytes);
  ForEachWithTableAsync<4>(
      rows.vectors(), table_,
      [=] WS_KERNEL(int32_t index, const ByteTable& table) {
        const auto in = LoadAligned<Vector>(rows.data, index);
        Vector mapped = {};
        WS_UNROLL
        for (int i = 0; i < Vector::kBytes; ++i) {
          mapped.words[i / 4] |= uint32_t{table.values[in.Byte(i)]} << (i % 4 * 8);
        }
        StoreAligned(out, index, mapped);
      },
      batch.workspace());
  batch.CommitData();
}

}  // namespace warpstring
