#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/chunk_reader.h"
#include "client/cli/output.h"
#include "client/cli/row_command.h"

namespace warpstring::cli {

struct StreamOptions {
  ReadLimits limits;
  InputOptions input;
  int calls_in_flight = 8;
};

// Runs `command` over the rows of the files, with results in input order and a bounded number of
// chunks in memory. A file that cannot be read is reported through `output` and passed over, and
// the number of those is returned. Any other error ends the run and is returned instead.
absl::StatusOr<int> StreamFiles(const std::vector<std::string>& paths, const StreamOptions& options,
                                RowCommand& command, Output& output);

}  // namespace warpstring::cli
