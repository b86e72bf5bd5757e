#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "kernels/distance/work_limits.h"
#include "server/access/access_options.h"
#include "server/backend/cpu_backend.h"
#include "server/backend/cuda_backend.h"
#include "server/bits/bit_quota.h"
#include "server/log/log.h"
#include "server/net/address.h"
#include "server/patterns/pattern_cache.h"
#include "server/rpc/caller_options.h"
#include "server/scheduler/scheduler.h"
#include "server/shm/shm_options.h"

namespace warpstring {

inline constexpr char kServerVersion[] = WARPSTRING_SERVER_VERSION;

enum class BackendChoice : uint8_t { kAuto, kCuda, kCpu };

// The server's whole configuration, at its defaults.
struct ServerOptions {
  std::vector<Address> listen = {{.host = "127.0.0.1", .port = 50051}};
  Address metrics_listen = {.host = "127.0.0.1", .port = 9464};
  AccessOptions access;
  bool allow_unauthenticated = false;
  LogFormat log_format = LogFormat::kText;
  BackendChoice backend = BackendChoice::kAuto;
  CpuOptions cpu;
  CudaOptions cuda;
  SchedulerOptions scheduler;
  PatternCacheOptions patterns;
  ShmOptions shm;
  DistanceLimits distance;
  BitOptions bits;
  CallerOptions callers;
  std::string patterns_dir;  // Empty for none.
  int64_t max_request_bytes = int64_t{128} << 20;
  absl::Duration drain_time = absl::Seconds(25);
  absl::Duration drain_delay;         // The first part of drain_time.
  absl::Duration max_connection_age;  // Zero for no limit.
};

}  // namespace warpstring
