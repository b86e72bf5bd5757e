#pragma once

#include <stop_token>

#include "absl/status/status.h"
#include "client/cli/chunk.h"
#include "client/cli/row_command.h"

namespace warpstring::cli {

// Runs `command` on the chunk. An error names the file and a line, and `result` then covers exactly
// the lines before that one, so the output never depends on where chunks were cut.
absl::Status ProcessChunk(const RowCommand& command, const Chunk& chunk,
                          const std::stop_token& stop, ChunkResult& result);

}  // namespace warpstring::cli
