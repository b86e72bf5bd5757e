#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kernels/core/budget.h"
#include "server/scheduler/account.h"
#include "server/scheduler/clock.h"

namespace warpstring {

// The memory for requests that wait or run, and each client's share of it. The functions are those
// of Scheduler. Thread-safe.
class QueueRoom {
 public:
  QueueRoom(int64_t max_bytes, const Clock& clock) : clock_(clock), budget_(max_bytes) {}

  absl::StatusOr<Reservation> Admit(int64_t request_bytes);
  absl::StatusOr<Admission> Admit(Account* client, int64_t request_bytes);
  absl::Status CheckProspects(const Account& client);

  int64_t used() const { return budget_.used(); }

 private:
  int64_t Counted(int64_t request_bytes) const;
  bool SharePermits(int64_t held, int64_t bytes);
  absl::Status ShareIsFull() const;
  void KeepRoomFor(int64_t bytes);

  const Clock& clock_;
  // Busy clients would take each byte as it came free, and a large request would never fit. So
  // once one is refused to a client that holds nothing, they leave room for its retry.
  std::atomic<int64_t> kept_bytes_ = 0;
  std::atomic<int64_t> kept_until_micros_ = 0;
  alignas(64) Budget budget_;  // Every job changes it, from several cores.
};

}  // namespace warpstring
