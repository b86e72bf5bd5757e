#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

namespace warpstring::cli {

inline constexpr std::string_view kUtf8Bom = "\xEF\xBB\xBF";

// Whole, consecutive lines of one file, as they are in the file. It owns nothing.
struct Chunk {
  // What the server gets as packed `lines`.
  std::string_view Rows() const { return bytes.substr(bom_bytes); }

  std::string_view file;  // The name to show.
  std::string_view bytes;
  size_t bom_bytes = 0;    // A byte order mark at the file's start is no part of the first row.
  int64_t offset = 0;      // Of `bytes` in the file.
  int64_t first_line = 1;  // Counted from 1.
  int64_t row_count = 0;   // Of Rows().
};

// The number of LFs, plus one for a last line without.
int64_t CountLines(std::string_view bytes);

// The first `rows` rows, from 1 to row_count - 1, and the rest.
std::pair<Chunk, Chunk> SplitChunk(const Chunk& chunk, int64_t rows);

struct Line {
  // LF, CRLF, or nothing at the end of a file.
  std::string_view Ending() const {
    if (!bytes.ends_with('\n')) return {};
    return bytes.ends_with("\r\n") ? "\r\n" : "\n";
  }
  // The row: what is between the byte order mark and the ending.
  std::string_view Text() const {
    return bytes.substr(bom_bytes, bytes.size() - bom_bytes - Ending().size());
  }
  int64_t TextOffset() const { return offset + static_cast<int64_t>(bom_bytes); }

  std::string_view bytes;
  size_t bom_bytes = 0;
  int64_t offset = 0;
  int64_t number = 0;
};

// Walks forward through a chunk's lines.
class LineCursor {
 public:
  explicit LineCursor(const Chunk& chunk)
      : rest_(chunk.bytes),
        first_line_(chunk.first_line),
        line_{.offset = chunk.offset, .number = chunk.first_line - 1},
        bom_bytes_(chunk.bom_bytes) {}

  // `row` counts from 0 within the chunk and may repeat, but never falls. The line has no bytes if
  // the chunk ends before it.
  const Line& Seek(int64_t row) {
    while (line_.number < first_line_ + row) {
      const size_t feed = rest_.find('\n');
      line_.offset += std::ssize(line_.bytes);
      line_.bytes = feed == std::string_view::npos ? rest_ : rest_.substr(0, feed + 1);
      line_.bom_bytes = std::exchange(bom_bytes_, 0);
      ++line_.number;
      rest_.remove_prefix(line_.bytes.size());
    }
    return line_;
  }

 private:
  std::string_view rest_;
  int64_t first_line_;
  Line line_;
  size_t bom_bytes_;
};

}  // namespace warpstring::cli
