#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <vector>

#include "client/cli/arguments.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"

namespace warpstring::cli {
namespace {

// What a shell reports when SIGPIPE ends a program. Needed only where that signal is ignored.
constexpr int kExitClosedPipe = 128 + SIGPIPE;

// A socket would take the number of a closed standard stream, and get the bytes meant for it. The
// stand-in is opened the wrong way round, so using it still fails.
void ReserveStandardStreams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

// By default glibc hands each chunk's freed buffers back to the kernel, and faulting them in again
// takes over half of the system time of `transform` and `windows`.
void KeepFreedMemory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

// gRPC would log each failed handshake beside our own message, unless the user asks for that.
void SilenceGrpc() { setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0); }

absl::StatusOr<int> Run(const std::vector<std::string>& words, Output& output) {
  const absl::StatusOr<Arguments> arguments = ParseArguments(words);
  if (!arguments.ok()) return arguments.status();
  if (arguments->output != "-") {
    if (absl::Status status = output.WriteTo(arguments->output); !status.ok()) return status;
  }
  if (!arguments->no_progress) output.ShowProgress();
  if (arguments->bench.has_value()) return RunBench(*arguments, output);
  switch (arguments->command) {
    case Command::kTransform:
      return RunTransform(*arguments, output);
    case Command::kSearch:
      return RunSearch(*arguments, output);
    case Command::kReplace:
      return RunReplace(*arguments, output);
    case Command::kExtract:
      return RunExtract(*arguments, output);
    case Command::kHash:
      return RunHash(*arguments, output);
    case Command::kWindows:
      return RunWindows(*arguments, output);
    case Command::kSketch:
      return RunSketch(*arguments, output);
    case Command::kMinHash:
      return RunMinHash(*arguments, output);
    case Command::kDedup:
      return RunDedup(*arguments, output);
    case Command::kNearest:
      return RunNearest(*arguments, output);
    case Command::kInfo:
      return RunInfo(*arguments, output);
    case Command::kHealth:
      return RunHealth(*arguments, output);
    case Command::kHelp:
      break;
  }
  output.Write(arguments->help);
  return kExitOk;
}

int Main(const std::vector<std::string>& words) {
  ReserveStandardStreams();
  KeepFreedMemory();
  SilenceGrpc();
  Output output;
  const absl::StatusOr<int> exit_status = Run(words, output);
  if (exit_status.value_or(kExitError) != kExitError) output.Commit();
  if (output.pipe_closed()) return kExitClosedPipe;
  if (exit_status.ok() && output.status().ok()) return *exit_status;
  output.ReportError(exit_status.ok() ? output.status() : exit_status.status());
  return kExitError;
}

}  // namespace
}  // namespace warpstring::cli

int main(int argc, char** argv) { return warpstring::cli::Main({argv + 1, argv + argc}); }
