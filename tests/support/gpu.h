#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

#include "absl/status/status.h"

namespace warpstring {

// Whether WARPSTRING_SHORT_TESTS asks the tests that take minutes under a sanitizer for a
// sample of their cases.
inline bool ShortTests() { return std::getenv("WARPSTRING_SHORT_TESTS") != nullptr; }

// For SetUp, when the GPU could not be opened: skips the test aloud, or fails it if
// WARPSTRING_REQUIRE_GPU is 1.
inline void SkipOrFailWithoutGpu(const absl::Status& why) {
  const char* required = std::getenv("WARPSTRING_REQUIRE_GPU");
  if (required != nullptr && std::string_view(required) == "1")
    FAIL() << "no GPU: " << why.message();
  GTEST_SKIP() << "no GPU: " << why.message();
}

}  // namespace warpstring
