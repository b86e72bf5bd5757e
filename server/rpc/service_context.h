#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/bits/bit_quota.h"
#include "server/patterns/pattern_cache.h"
#include "server/rpc/call_gate.h"
#include "server/rpc/row_buffers.h"
#include "server/scheduler/scheduler.h"
#include "server/shm/region_table.h"

namespace warpstring {

// What all calls share. It and what it refers to must outlive them.
struct ServiceContext {
  Scheduler& scheduler;
  PatternCache& patterns;
  const RegionTable& regions;
  RowBuffers& row_buffers;
  CallGate& gate;
  BitQuota& bits;
  int64_t max_request_bytes = 0;
  // For GetServerInfo.
  std::string version;
  std::map<std::string, int64_t> limits;
};

}  // namespace warpstring
