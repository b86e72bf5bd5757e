#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/formats/options.h"

namespace warpstring::cli {

// How the command line wants its files to be read.
absl::StatusOr<InputOptions> MakeInputOptions(const Arguments& arguments);

// A warning if the file's name says that this command should not read it as lines, but it will.
// Otherwise empty.
std::string LinesWarning(const Arguments& arguments, const InputOptions& options,
                         const std::string& file);

// Whether the command will see some file's sequences in upper case, whatever they are written in.
bool ReadsUpperCase(const Arguments& arguments);

}  // namespace warpstring::cli
