#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "client/cli/chunk.h"
#include "client/cli/formats/input.h"
#include "client/cli/formats/options.h"
#include "client/cli/formats/record_format.h"

namespace warpstring::cli {

struct ReadLimits {
  // A chunk is larger only when a line or a record is.
  size_t chunk_bytes = size_t{2} << 20;
  // Reading gives up soon after a line has grown past this.
  size_t max_row_bytes = size_t{64} << 20;
  // The same for a record, of which the server sees only a field.
  size_t max_record_bytes = size_t{256} << 20;
};

// Cuts a file or a pipe into chunks between lines or records. Errors name the file. A chunk that
// has a format still needs ParseRecords, which any thread can do.
class ChunkReader {
 public:
  // A chunk of a regular file that has yet to be read.
  struct Extent {
    int64_t position = 0;  // In the file, which standard input may not have started at.
    int64_t offset = 0;
    size_t size = 0;
    std::shared_future<int64_t> first_line;
    std::promise<int64_t> next_line;
  };

  // "-" is standard input. Never waits, not even for a named pipe's writer.
  static absl::StatusOr<ChunkReader> Open(const std::string& path, std::string name,
                                          const ReadLimits& limits, const InputOptions& options);
  static absl::StatusOr<ChunkReader> Open(const std::string& path, const ReadLimits& limits,
                                          const InputOptions& options = {}) {
    return Open(path, DisplayName(path), limits, options);
  }

  // Waits for a whole row, and then a few milliseconds at most for the chunk to fill. The chunk
  // points into `buffer` and this reader, and has no bytes at the end of the file. The errors are
  // RESOURCE_EXHAUSTED for a row past the limit, CANCELLED after a stop request, and
  // FAILED_PRECONDITION for a file that cannot be read or whose start is not understood. Whole
  // rows that come before an error are given first.
  absl::StatusOr<Chunk> Next(std::string& buffer, const std::stop_token& stop);

  // Passes over the next chunk almost without reading it, so that several threads can Load theirs
  // at once. Empty where Next must do it: in a pipe, at either end of a file, in a long line, and
  // wherever bytes are decoded or a record may span lines.
  std::optional<Extent> Reserve();

  // Must follow each Reserve, and may run beside any other call. It waits for the earlier extents,
  // as they decide its line numbers.
  absl::StatusOr<Chunk> Load(Extent extent, std::string& buffer) const;

  // Whether `fd` is the same regular file.
  bool Reads(int fd) const;

  FilePosition Position() const { return input_.Position(); }

 private:
  ChunkReader(Input input, const ReadLimits& limits, const InputOptions& options);

  static std::shared_future<int64_t> Known(int64_t line);

  // Reads on after the first `size` bytes of `buffer`, until it has another LF, and returns how
  // many it then holds. A failure is left in failure_.
  size_t Fill(std::string& buffer, size_t size, const std::stop_token& stop);
  // How many of these bytes make a chunk.
  absl::StatusOr<size_t> Cut(std::string_view held);
  size_t BomBytes(std::string_view held) const;
  bool IsTooLong(size_t size) const;
  absl::Status TooLong() const;
  const RecordFormat* format() const {
    return layout_.has_value() ? layout_->format.get() : nullptr;
  }

  Input input_;
  ReadLimits limits_;
  InputOptions options_;
  std::optional<Layout> layout_;  // Empty until enough has been read to tell.
  std::string partial_row_;
  int64_t offset_ = 0;
  std::shared_future<int64_t> next_line_ = Known(1);
  bool at_end_ = false;
  absl::Status failure_;
};

}  // namespace warpstring::cli
