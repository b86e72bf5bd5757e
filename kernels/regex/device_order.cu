#include "kernels/device/primitives.h"
#include "kernels/regex/device_order.h"
#include "kernels/regex/device_stretch.cuh"

namespace warpstring {
namespace {

WS_DEVICE int64_t TakeTickets(int64_t* next, int64_t count) {
#ifdef __CUDACC__
  // NOLINTNEXTLINE(google-runtime-int): the type that CUDA declares.
  return static_cast<int64_t>(atomicAdd(reinterpret_cast<unsigned long long*>(next), count));
#else
  return (*next += count) - count;
#endif
}

WS_DEVICE uint32_t BucketOf(const DeviceSearch& search, int32_t unit_count, int32_t task) {
  const uint32_t unit = search.tasks.indexes[task];
  return FitsWarp(search.set.units[unit]) ? unit_count + unit : unit;
}

}  // namespace

UnitBuckets CountByUnitAsync(const RegexSet& set, const DeviceSearch& search,
                             Workspace& workspace) {
  const int32_t units = set.unit_count;
  if (units < 2 && !set.has_warp_units) return {};
  auto* sizes = workspace.AllocateFilled<int64_t>(2 * units + 1, 0);
  auto* tickets = workspace.Allocate<int32_t>(search.tasks.count);
  ForEachAsync(
      search.tasks.count,
      [=] WS_KERNEL(int32_t task) {
        const int32_t count =
            CountStretches(search.rows.Size(search.tasks.rows[task]), kStretchSize);
        tickets[task] =
            static_cast<int32_t>(TakeTickets(sizes + BucketOf(search, units, task), count));
      },
      workspace);
  PrefixSumAsync(sizes, 2 * units, workspace);
  return {units, sizes, tickets};
}

const int32_t* OrderStretchesAsync(const DeviceSearch& search, const UnitBuckets& buckets,
                                   Workspace& workspace) {
  if (buckets.starts == nullptr) return nullptr;
  auto* order = workspace.Allocate<int32_t>(search.stretch_count);
  ForEachAsync(
      search.stretch_count,
      [=] WS_KERNEL(int32_t index) {
        const int32_t task = TaskStretch(search, index).task;
        const int64_t start = buckets.starts[BucketOf(search, buckets.unit_count, task)];
        order[start + buckets.tickets[task] + index - search.stretches_before[task]] = index;
      },
      workspace);
  return order;
}

}  // namespace warpstring
