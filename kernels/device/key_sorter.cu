#include "kernels/device/key_sorter.h"

#ifdef __CUDACC__
#include <cub/device/device_radix_sort.cuh>

#include "kernels/device/cuda_status.h"
#else
#include <algorithm>
#endif

namespace warpstring {

void KeySorter::SortAsync(const uint64_t* from, uint64_t* to, int32_t count, int key_bits) {
  [[maybe_unused]] void* handle = workspace_.StreamForLaunch();
  if (count == 0 || !workspace_.ok()) return;
  size_t bytes = 0;
#ifdef __CUDACC__
  const auto sort = [&](void* scratch) {
    const cudaError_t error = cub::DeviceRadixSort::SortKeys(
        scratch, bytes, from, to, count, 0, key_bits, static_cast<cudaStream_t>(handle));
    workspace_.Update(CudaStatus(error, "sorting keys"));
  };
  sort(nullptr);
#else
  // Like a radix sort, this sees only the bits that it was told of.
  const auto sort = [&](void* /*scratch*/) {
    const uint64_t mask = ~uint64_t{0} >> (64 - key_bits);
    std::copy_n(from, count, to);
    std::ranges::sort(to, to + count, {}, [mask](uint64_t key) { return key & mask; });
  };
  bytes = count;
#endif
  if (bytes > scratch_bytes_) {
    scratch_bytes_ = bytes + bytes / 2;
    scratch_ = workspace_.Allocate<char>(static_cast<int64_t>(scratch_bytes_));
  }
  if (workspace_.ok()) sort(scratch_);
}

}  // namespace warpstring
