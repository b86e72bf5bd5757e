#pragma once

#include <stop_token>

#include "absl/time/time.h"

namespace warpstring::client {

// When to give up on a call.
struct CallLimit {
  absl::Time deadline;
  std::stop_token stop;
};

}  // namespace warpstring::client
