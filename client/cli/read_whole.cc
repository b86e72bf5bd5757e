#include "client/cli/read_whole.h"

#include "client/cli/chunk_reader.h"

namespace warpstring::cli {

absl::Status ReadWhole(const std::string& path, const InputOptions& options,
                       const ChunkVisitor& visit) {
  absl::StatusOr<ChunkReader> reader = ChunkReader::Open(path, {}, options);
  absl::Status status = reader.status();
  std::string buffer;
  ParsedRecords parsed;
  while (status.ok()) {
    absl::StatusOr<Chunk> chunk = reader->Next(buffer, {});
    if (!chunk.ok() || chunk->bytes.empty()) return chunk.status();
    status = ParseRecords(*chunk, parsed);
    if (status.ok()) status = visit(*chunk, reader->Position());
  }
  return status;
}

}  // namespace warpstring::cli
