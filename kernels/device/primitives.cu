#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/device/sort.h"

#ifdef __CUDACC__
#include <cub/block/block_scan.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#else
#include <algorithm>
#include <utility>
#include <vector>
#endif

namespace warpstring {
namespace {

#ifdef __CUDACC__

// Runs a CUB algorithm: once to learn how much scratch memory it needs, and once with it.
template <typename Algorithm>
void RunCubAsync(const Algorithm& algorithm, Workspace& workspace) {
  auto* stream = static_cast<cudaStream_t>(workspace.StreamForLaunch());
  if (!workspace.ok()) return;
  size_t bytes = 0;
  workspace.Update(CudaStatus(algorithm(nullptr, bytes, stream), "sizing a CUB algorithm"));
  void* scratch = workspace.Allocate<char>(static_cast<int64_t>(bytes));
  if (!workspace.ok()) return;
  workspace.Update(CudaStatus(algorithm(scratch, bytes, stream), "launching a CUB algorithm"));
}

// A small batch's time goes into launches, and one block needs one where CUB's scan needs two.
constexpr int kBlockScanItems = 16;

template <typename T>
__global__ void __launch_bounds__(kBlockThreads) BlockPrefixSumKernel(T* values, int32_t count) {
  using Scan = cub::BlockScan<T, kBlockThreads>;
  __shared__ typename Scan::TempStorage storage;
  const auto first = static_cast<int32_t>(threadIdx.x * kBlockScanItems);
  T items[kBlockScanItems];
  WS_UNROLL
  for (int i = 0; i < kBlockScanItems; ++i) items[i] = first + i < count ? values[first + i] : 0;
  Scan(storage).ExclusiveSum(items, items);
  WS_UNROLL
  for (int i = 0; i < kBlockScanItems; ++i) {
    if (first + i <= count) values[first + i] = items[i];
  }
}

template <typename T>
void PrefixSum(T* values, int32_t count, Workspace& workspace) {
  if (count >= kBlockThreads * kBlockScanItems) {
    RunCubAsync(
        [&](void* scratch, size_t& bytes, cudaStream_t stream) {
          return cub::DeviceScan::ExclusiveSum(scratch, bytes, values, count + 1, stream);
        },
        workspace);
    return;
  }
  auto* stream = static_cast<cudaStream_t>(workspace.StreamForLaunch());
  if (!workspace.ok()) return;
  BlockPrefixSumKernel<<<1, kBlockThreads, 0, stream>>>(values, count);
  workspace.Update(CudaStatus(cudaGetLastError(), "launching a scan"));
}

void SortAsync(const Tally& from, const Tally& to, int key_bits, Workspace& workspace) {
  RunCubAsync(
      [&](void* scratch, size_t& bytes, cudaStream_t stream) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, from.keys, to.keys, from.counts,
                                               to.counts, from.size, 0, key_bits, stream);
      },
      workspace);
}

#else

template <typename T>
void PrefixSum(T* values, int32_t count, Workspace& workspace) {
  workspace.StreamForLaunch();
  if (!workspace.ok()) return;
  T sum = 0;
  for (int32_t i = 0; i < count; ++i) sum += std::exchange(values[i], sum);
  values[count] = sum;
}

void SortAsync(const Tally& from, const Tally& to, int key_bits, Workspace& workspace) {
  if (!workspace.ok()) return;
  std::vector<std::pair<uint64_t, int64_t>> pairs(from.size);
  for (int32_t i = 0; i < from.size; ++i) pairs[i] = {from.keys[i], from.counts[i]};
  // Like a radix sort, this sees only the bits that it was told of.
  const uint64_t mask = ~uint64_t{0} >> (64 - key_bits);
  std::ranges::stable_sort(pairs, {}, [mask](const auto& pair) { return pair.first & mask; });
  for (int32_t i = 0; i < from.size; ++i) std::tie(to.keys[i], to.counts[i]) = pairs[i];
}

#endif

}  // namespace

void PrefixSumAsync(int32_t* values, int32_t count, Workspace& workspace) {
  PrefixSum(values, count, workspace);
}

void PrefixSumAsync(int64_t* values, int32_t count, Workspace& workspace) {
  PrefixSum(values, count, workspace);
}

void StableSortAsync(const Tally& from, const Tally& to, int key_bits, Workspace& workspace) {
  SortAsync(from, to, key_bits, workspace);
}

Tally SumByKey(Tally tally, int key_bits, Workspace& workspace) {
  const int32_t size = tally.size;
  if (size == 0) return tally;
  const Tally sorted = {workspace.Allocate<uint64_t>(size), workspace.Allocate<int64_t>(size + 1),
                        size};
  SortAsync(tally, sorted, key_bits, workspace);
  PrefixSumAsync(sorted.counts, size, workspace);

  auto* ranks = workspace.Allocate<int32_t>(size + 1);
  ForEachAsync(
      size, [=] WS_KERNEL(int32_t i) { ranks[i] = i == 0 || sorted.keys[i] != sorted.keys[i - 1]; },
      workspace);
  PrefixSumAsync(ranks, size, workspace);
  ForEachAsync(
      size,
      [=] WS_KERNEL(int32_t i) {
        if (ranks[i + 1] == ranks[i]) return;
        const int32_t end = FirstNotBelow(sorted.keys, i + 1, size, sorted.keys[i] + 1);
        tally.keys[ranks[i]] = sorted.keys[i];
        tally.counts[ranks[i]] = sorted.counts[end] - sorted.counts[i];
      },
      workspace);
  return {tally.keys, tally.counts, workspace.ReadOne(ranks, size)};
}

}  // namespace warpstring
