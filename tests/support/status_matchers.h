#pragma once

#include <gmock/gmock.h>

#include <string>

#include "absl/status/status.h"
#include "kernels/core/error.h"

namespace warpstring {

// Matches an absl::Status by its code and the reason in its context.
MATCHER_P2(FailsWith, code, reason, "") {
  const std::string actual = ContextOf(arg).reason;
  *result_listener << "whose reason is " << actual;
  return arg.code() == code && actual == reason;
}

}  // namespace warpstring
