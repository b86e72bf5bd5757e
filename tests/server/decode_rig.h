#pragma once

#include <utility>

#include "server/backend/cpu_backend.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/codecs/request_room.h"
#include "server/scheduler/scheduler.h"
#include "server/shm/region_table.h"

namespace warpstring {

// What a codec needs in order to decode. It must outlive the codec.
struct DecodeRig {
  explicit DecodeRig(Pinner pin = [](absl::Span<char> /*bytes*/) { return nullptr; })
      : regions({}, std::move(pin)) {}

  DecodeContext context() { return {regions, room}; }

  SchedulerObserver observer;
  Scheduler scheduler{{}, MakeCpuBackend({.threads = 1}), {}, observer};
  RegionTable regions;
  RequestRoom room{scheduler, nullptr};
};

}  // namespace warpstring
