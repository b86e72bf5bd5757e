#include "client/cli/bench/corpus.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <new>

#include "client/cli/chunk.h"
#include "client/cli/chunk_reader.h"
#include "client/cli/descriptor.h"

namespace warpstring::cli::bench {
namespace {

size_t WholeLines(std::string_view text, size_t limit) {
  if (text.size() <= limit) return text.size();
  size_t feed = text.rfind('\n', limit - 1);
  if (feed == std::string_view::npos) feed = text.find('\n', limit);
  return std::min(feed, text.size() - 1) + 1;
}

size_t WholeRows(std::string_view text, size_t limit, size_t row_bytes) {
  return std::min(text.size(), std::max(limit, row_bytes)) / row_bytes * row_bytes;
}

absl::Status ReadAll(int fd, const std::string& name, std::string& text) {
  struct stat file = {};
  if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode)) text.reserve(file.st_size);
  std::string block(size_t{1} << 20, '\0');
  while (true) {
    const ssize_t count = read(fd, block.data(), block.size());
    if (count == 0) return absl::OkStatus();
    if (count > 0) {
      text.append(block.data(), count);
    } else if (errno != EINTR) {
      return SystemError(name);
    }
  }
}

}  // namespace

std::vector<Piece> Cut(std::string_view text, size_t request_bytes, size_t row_bytes) {
  std::vector<Piece> pieces;
  Piece piece;
  while (pieces.size() < kMaxPieces) {
    piece.size = row_bytes == 0 ? WholeLines(text, request_bytes)
                                : WholeRows(text, request_bytes, row_bytes);
    if (piece.size == 0) break;
    pieces.push_back(piece);
    piece.offset += piece.size;
    piece.first_row += row_bytes == 0 ? CountLines(text.substr(0, piece.size))
                                      : static_cast<int64_t>(piece.size / row_bytes);
    text.remove_prefix(piece.size);
  }
  return pieces;
}

absl::StatusOr<Corpus> Corpus::Read(const std::string& path, size_t request_bytes,
                                    size_t row_bytes) {
  Corpus corpus = {.name = DisplayName(path)};
  const Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC));
  if (file.get() < 0) return SystemError(corpus.name);
  try {
    if (absl::Status status = ReadAll(file.get(), corpus.name, corpus.text); !status.ok()) {
      return status;
    }
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(corpus.name +
                                        ": it does not fit in memory; use a part of it");
  }
  corpus.pieces = Cut(corpus.text, request_bytes, row_bytes);
  if (corpus.pieces.empty()) {
    return absl::InvalidArgumentError(
        corpus.name + (corpus.text.empty() ? ": it is empty" : ": it is shorter than --row-bytes"));
  }
  return corpus;
}

}  // namespace warpstring::cli::bench
