#include "server/rpc/server_info.h"

#include <string>

#include "kernels/text/unicode_steps.h"

namespace warpstring {

v1::GetServerInfoResponse DescribeServer(const ServiceContext& service) {
  v1::GetServerInfoResponse info;
  info.set_version(service.version);
  info.set_unicode_version(std::string(kUnicodeVersion));
  info.set_shm_socket(service.regions.options().socket);
  for (const auto& [flag, value] : service.limits) (*info.mutable_limits())[flag] = value;
  info.set_backend(v1::BACKEND_CPU);
  const SchedulerStats stats = service.scheduler.stats();
  for (const SchedulerStats::Gpu& gpu : stats.gpus) {
    if (gpu.healthy) {
      info.set_backend(v1::BACKEND_CUDA);
    } else {
      info.set_degraded(true);
    }
    v1::Device& device = *info.add_devices();
    device.set_index(gpu.info.index);
    device.set_name(gpu.info.name);
    device.set_memory_bytes(gpu.info.total_bytes);
    device.set_streams(gpu.streams);
    device.set_healthy(gpu.healthy);
  }
  for (const auto& [name, set] : service.patterns.named()) {
    v1::NamedPatternSet& named = *info.add_pattern_sets();
    named.set_name(name);
    named.set_set_id(set->id);
    named.set_pattern_count(set->pattern_count);
  }
  return info;
}

}  // namespace warpstring
