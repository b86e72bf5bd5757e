#include "server/log/library_logs.h"

#include <chrono>
#include <cstdlib>
#include <mutex>
#include <string>

#include "absl/base/log_severity.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/log/log.h"

// Newer versions of gRPC and protobuf log through Abseil. Older ones each take a handler.
#if WARPSTRING_GRPC_USES_ABSL_LOG || WARPSTRING_PROTOBUF_USES_ABSL_LOG
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#endif
#if !WARPSTRING_GRPC_USES_ABSL_LOG
#include <grpc/support/log.h>
#endif
#if !WARPSTRING_PROTOBUF_USES_ABSL_LOG
#include "google/protobuf/stubs/logging.h"
#endif

namespace warpstring {
namespace {

constexpr int kMaxLinesPerMinute = 100;

bool HasRoomForLine() {
  static std::mutex mutex;
  static std::chrono::steady_clock::time_point minute_end;
  static int lines = 0;
  const std::scoped_lock lock(mutex);
  if (const auto now = std::chrono::steady_clock::now(); now >= minute_end) {
    minute_end = now + std::chrono::minutes(1);
    lines = 0;
  }
  if (lines > kMaxLinesPerMinute) return false;
  if (++lines <= kMaxLinesPerMinute) return true;
  LogWarning("too many lines from libraries; leaving out the rest for up to a minute");
  return false;
}

void Forward(absl::LogSeverity severity, absl::string_view file, int line,
             absl::string_view message) {
  if (severity != absl::LogSeverity::kFatal && !HasRoomForLine()) return;
  const std::string text = absl::StrCat("library: ", file.substr(file.rfind('/') + 1), ":", line,
                                        ": ", absl::StripTrailingAsciiWhitespace(message));
  if (severity == absl::LogSeverity::kInfo) {
    LogInfo(text);
  } else if (severity == absl::LogSeverity::kWarning) {
    LogWarning(text);
  } else {
    LogError(text);
  }
}

#if WARPSTRING_GRPC_USES_ABSL_LOG || WARPSTRING_PROTOBUF_USES_ABSL_LOG
class Sink final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& entry) override {
    if (entry.verbosity() != absl::LogEntry::kNoVerbosityLevel) return;
    // A fatal entry comes a second time, with its stack.
    Forward(entry.log_severity(), entry.source_filename(), entry.source_line(),
            entry.stacktrace().empty() ? entry.text_message() : entry.stacktrace());
  }
};
#endif

bool InstallHandlers() {
#if WARPSTRING_GRPC_USES_ABSL_LOG || WARPSTRING_PROTOBUF_USES_ABSL_LOG
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  absl::AddLogSink(new Sink);
#endif
#if !WARPSTRING_GRPC_USES_ABSL_LOG
  gpr_set_log_function([](gpr_log_func_args* entry) {
    if (entry->severity == GPR_LOG_SEVERITY_DEBUG) return;
    Forward(entry->severity == GPR_LOG_SEVERITY_INFO ? absl::LogSeverity::kInfo
                                                     : absl::LogSeverity::kError,
            entry->file, entry->line, entry->message);
  });
#endif
#if !WARPSTRING_PROTOBUF_USES_ABSL_LOG
  // Its four levels have Abseil's numbers.
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel level, const char* file, int line, const std::string& message) {
        Forward(absl::NormalizeLogSeverity(static_cast<int>(level)), file, line, message);
      });
#endif
  return true;
}

}  // namespace

void CaptureLibraryLogs() {
  [[maybe_unused]] static const bool installed = InstallHandlers();
  if (const char* traces = std::getenv("GRPC_TRACE"); traces != nullptr && *traces != '\0') {
    unsetenv("GRPC_TRACE");
    LogWarning("ignoring GRPC_TRACE, as gRPC's traces hold tokens and rows");
  }
}

}  // namespace warpstring
