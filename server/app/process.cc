#include "server/app/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <future>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/app/server.h"
#include "server/log/library_logs.h"
#include "server/log/log.h"

namespace warpstring {
namespace {

sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// The usual soft limit of 1,024 is below --max-connections.
void AllowMoreOpenFiles() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 1 << 20));
  setrlimit(RLIMIT_NOFILE, &files);
}

absl::StatusOr<std::unique_ptr<Server>> StartServer(const ServerOptions& options,
                                                    const BackendOpener& open) {
  absl::StatusOr<Backends> backends = open(options);
  if (!backends.ok()) return backends.status();
  return Server::Start(options, *std::move(backends), [] { kill(getpid(), SIGTERM); });
}

int DrainOnSignal(std::unique_ptr<Server> server, const sigset_t& signals,
                  absl::Duration drain_time) {
  // The thread starts now, because by then there may be no memory left for one.
  std::promise<std::chrono::steady_clock::time_point> stop_by;
  std::atomic<bool> failed = false;
  const std::future<void> stopped =
      std::async(std::launch::async, [&, deadline = stop_by.get_future()]() mutable {
        server->Stop(deadline.get());
        failed = server->failed();
        server.reset();
      });
  int received = 0;
  sigwait(&signals, &received);

  const auto end = std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(drain_time);
  // Half of this is for cancelled work to end, and half for the process to.
  const auto margin = absl::ToChronoNanoseconds(std::min(drain_time / 4, absl::Seconds(1)));
  failed = server->failed();
  stop_by.set_value(end - margin);
  const bool in_time = stopped.wait_until(end - margin / 2) == std::future_status::ready;
  const int exit_status = failed ? EXIT_FAILURE : EXIT_SUCCESS;
  if (!in_time) {
    LogWarning("--drain-seconds has run out; exiting with work in progress");
    std::_Exit(exit_status);
  }
  LogInfo("stopped");
  return exit_status;
}

}  // namespace

int ServeUntilStopped(const ServerOptions& options, const BackendOpener& open) {
  const sigset_t stop_signals = BlockStopSignals();
  std::signal(SIGPIPE, SIG_IGN);
  AllowMoreOpenFiles();
  SetLogFormat(options.log_format);
  LogInfo(absl::StrCat("warpstring-server ", kServerVersion));
  CaptureLibraryLogs();
  absl::StatusOr<std::unique_ptr<Server>> server = StartServer(options, open);
  if (!server.ok()) {
    LogError(std::string(server.status().message()));
    return EXIT_FAILURE;
  }
  return DrainOnSignal(*std::move(server), stop_signals, options.drain_time);
}

}  // namespace warpstring
