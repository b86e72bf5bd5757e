#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "client/cli/chunk.h"
#include "client/cli/formats/input.h"
#include "client/cli/formats/options.h"

namespace warpstring::cli {

using ChunkVisitor = std::function<absl::Status(const Chunk& chunk, FilePosition position)>;

// Shows `visit` all of a file's rows, on this thread, up to the first error of either.
absl::Status ReadWhole(const std::string& path, const InputOptions& options,
                       const ChunkVisitor& visit);

}  // namespace warpstring::cli
