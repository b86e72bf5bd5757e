#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/app/options.h"

namespace warpstring {

struct CommandLine {
  ServerOptions options;
  std::string reply;  // What --help or --version asked for. If set, print it and do not serve.
  bool check_health = false;  // If set, ask a running server and do not serve.
};

// Takes each setting from its flag, or else its WARPSTRING_* variable, or else the --config file.
// An error names the flag, or the file, line and key.
absl::StatusOr<CommandLine> ParseCommandLine(int argc, const char* const* argv);

}  // namespace warpstring
