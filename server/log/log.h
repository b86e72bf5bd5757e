#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warpstring {

enum class LogFormat : uint8_t { kText, kJson };

// Text until this is called. Call it before any thread starts.
void SetLogFormat(LogFormat format);

// Each writes one line to standard error, from any thread, whatever bytes the message holds. Never
// pass a client's data.

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);

// A message as its line holds it. Text has control characters as \xNN. JSON is a quoted string in
// ASCII, with U+FFFD for bytes that are not UTF-8.
std::string EscapeForLog(std::string_view message, LogFormat format);

}  // namespace warpstring
