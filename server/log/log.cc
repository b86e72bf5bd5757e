#include "server/log/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <memory>
#include <nlohmann/json.hpp>

namespace warpstring {
namespace {

constexpr char kTextPattern[] = "%Y-%m-%dT%H:%M:%S.%eZ [%l] %v";
constexpr char kJsonPattern[] = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})";

std::atomic<LogFormat> current_format = LogFormat::kText;

spdlog::logger& Logger() {
  static spdlog::logger& logger = *[] {
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern(kTextPattern, spdlog::pattern_time_type::utc);
    return made;
  }();
  return logger;
}

void Write(spdlog::level::level_enum level, std::string_view message) {
  const std::string escaped = EscapeForLog(message, current_format);
  Logger().log(level, spdlog::string_view_t(escaped.data(), escaped.size()));
}

}  // namespace

void SetLogFormat(LogFormat format) {
  current_format = format;
  Logger().set_pattern(format == LogFormat::kJson ? kJsonPattern : kTextPattern,
                       spdlog::pattern_time_type::utc);
}

void LogInfo(std::string_view message) { Write(spdlog::level::info, message); }
void LogWarning(std::string_view message) { Write(spdlog::level::warn, message); }
void LogError(std::string_view message) { Write(spdlog::level::err, message); }

std::string EscapeForLog(std::string_view message, LogFormat format) {
  if (format == LogFormat::kJson) {
    return nlohmann::json(std::string(message))
        .dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
  }
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  for (const char character : message) {
    const auto byte = static_cast<uint8_t>(character);
    if (byte < 0x20 || byte == 0x7F) {
      text += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    } else {
      text += character;
    }
  }
  return text;
}

}  // namespace warpstring
