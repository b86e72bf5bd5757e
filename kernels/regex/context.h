#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// All that `^`, `$` and `\b` can see of what lies on one side of a boundary between two bytes.
enum Side : uint8_t { kRowEdge, kNewline, kWordByte, kOtherByte };
inline constexpr uint32_t kSides = 4;

WS_HOST_DEVICE uint32_t SideOf(uint32_t byte) {
  if ((byte | 0x20) - 'a' < 26 || byte - '0' < 10 || byte == '_') return kWordByte;
  return byte == '\n' ? kNewline : kOtherByte;
}

// A context is a boundary's two sides. A condition has a bit for each context in which it holds.
inline constexpr uint32_t kContexts = kSides * kSides;
inline constexpr uint32_t kAlways = (1U << kContexts) - 1;

WS_HOST_DEVICE constexpr uint32_t ContextBetween(uint32_t before, uint32_t after) {
  return before * kSides + after;
}

WS_HOST_DEVICE bool Holds(uint32_t condition, uint32_t context) {
  return (condition >> context & 1) != 0;
}

// The condition that holds where test(before, after) does.
template <typename Test>
constexpr uint32_t ConditionWhere(Test test) {
  uint32_t condition = 0;
  for (uint32_t context = 0; context < kContexts; ++context) {
    if (test(context / kSides, context % kSides)) condition |= 1U << context;
  }
  return condition;
}

}  // namespace warpstring
