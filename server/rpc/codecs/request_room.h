#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "kernels/core/error.h"
#include "server/scheduler/scheduler.h"

namespace warpstring {

// One request's room in the queue and in its client's share, which grows by what is copied.
class RequestRoom {
 public:
  RequestRoom(Scheduler& scheduler, Account* client) : scheduler_(scheduler), client_(client) {}

  // The whole is judged anew, so a request that can never fit is not told to retry. After an error
  // it has no room.
  absl::Status Grow(int64_t more) {
    const int64_t total = bytes() + more;
    Release();
    absl::StatusOr<Admission> room = scheduler_.Admit(client_, total);
    WS_RETURN_IF_ERROR(room.status());
    held_ = *std::move(room);
    return absl::OkStatus();
  }

  int64_t bytes() const { return held_.memory.bytes(); }

  // For the request's last job. The client's share stays here.
  Reservation TakeMemory() { return std::move(held_.memory); }

  void Release() {
    held_.memory.Release();
    held_.share.Release();
  }

 private:
  Scheduler& scheduler_;
  Account* const client_;
  Admission held_;
};

}  // namespace warpstring
