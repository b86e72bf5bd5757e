#pragma once

#include <chrono>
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
#include "client/cli/descriptor.h"

namespace warpstring::cli {

struct ReadLimits {
  // A chunk is larger only when a line is.
  size_t chunk_bytes = size_t{2} << 20;
  // Reading gives up soon after a line has grown past this.
  size_t max_row_bytes = size_t{64} << 20;
};

// The name to show for a path, where "-" is standard input.
std::string DisplayName(const std::string& path);

// Cuts a file or a pipe into chunks at line ends. Errors name the file.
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
                                          const ReadLimits& limits);
  static absl::StatusOr<ChunkReader> Open(const std::string& path, const ReadLimits& limits) {
    return Open(path, DisplayName(path), limits);
  }

  // Waits for a whole line, and then a few milliseconds at most for the chunk to fill. The chunk
  // points into `buffer` and this reader, and has no bytes at the end of the file. The errors are
  // RESOURCE_EXHAUSTED for a line past the limit, CANCELLED after a stop request, and
  // FAILED_PRECONDITION for a file that cannot be read or is UTF-16.
  absl::StatusOr<Chunk> Next(std::string& buffer, const std::stop_token& stop);

  // Passes over the next chunk almost without reading it, so that several threads can Load theirs
  // at once. Empty where Next must do it: in a pipe, at either end of a file, or in a long line.
  std::optional<Extent> Reserve();

  // Must follow each Reserve, and may run beside any other call. It waits for the earlier extents,
  // as they decide its line numbers.
  absl::StatusOr<Chunk> Load(Extent extent, std::string& buffer) const;

  // Whether `fd` is the same regular file.
  bool Reads(int fd) const;

 private:
  using Clock = std::chrono::steady_clock;

  ChunkReader(std::string name, Descriptor file, Descriptor wake, const ReadLimits& limits)
      : name_(std::move(name)), file_(std::move(file)), wake_(std::move(wake)), limits_(limits) {}

  static std::shared_future<int64_t> Known(int64_t line);

  // Reads on after the first `size` bytes of `buffer`, and returns how many it then holds.
  absl::StatusOr<size_t> Fill(std::string& buffer, size_t size, const std::stop_token& stop);
  // False if `deadline` came first.
  absl::StatusOr<bool> AwaitInput(std::optional<Clock::time_point> deadline,
                                  const std::stop_token& stop) const;

  std::string name_;
  Descriptor file_;
  Descriptor wake_;  // An eventfd, signalled by a stop request.
  ReadLimits limits_;
  std::string partial_line_;
  int64_t offset_ = 0;
  std::shared_future<int64_t> next_line_ = Known(1);
  bool at_end_ = false;
};

}  // namespace warpstring::cli
