#pragma once

#include <string_view>

namespace warpstring {

// Each writes one line to standard error, from any thread. Never pass a client's data.

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);

}  // namespace warpstring
