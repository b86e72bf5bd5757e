#include "server/scheduler/clock.h"

#include <chrono>

namespace warpstring {

const Clock& SteadyClock() {
  static const class : public Clock {
    absl::Time Now() const override {
      return absl::UnixEpoch() +
             absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
    }
  } kClock;
  return kClock;
}

}  // namespace warpstring
