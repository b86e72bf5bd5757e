#pragma once

#include "absl/time/time.h"

namespace warpstring {

// The scheduler's source of time. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual absl::Time Now() const = 0;
};

// Never jumps. Its epoch is arbitrary, so make a deadline by adding a timeout to Now().
const Clock& SteadyClock();

}  // namespace warpstring
