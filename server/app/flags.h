#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/app/options.h"

namespace warpstring {

struct CommandLine {
  ServerOptions options;
  std::string reply;  // What --help or --version asked for. If set, print it and do not serve.
};

// Reads the flags and, for those not given, their WARPSTRING_* variables. An error names the flag.
absl::StatusOr<CommandLine> ParseCommandLine(int argc, const char* const* argv);

}  // namespace warpstring
