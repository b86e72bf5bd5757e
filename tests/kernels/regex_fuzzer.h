#pragma once

#include <cstdint>
#include <string_view>

namespace warpstring {

enum class FuzzVerdict : uint8_t { kRefused, kAgrees, kDiffers };

// Compares the CPU and the emulated device with RE2. The first byte holds the options. The rest is
// one or two regexes and then rows, with the byte 1 between them.
FuzzVerdict JudgeFuzzInput(std::string_view input);

}  // namespace warpstring
