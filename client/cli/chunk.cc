#include "client/cli/chunk.h"

#include <algorithm>

namespace warpstring::cli {

std::string AtLine(std::string_view file, int64_t line, std::string_view message) {
  return std::string(file).append(":" + std::to_string(line) + ": ").append(message);
}

int64_t CountLines(std::string_view bytes) {
  int64_t lines = bytes.empty() || bytes.ends_with('\n') ? 0 : 1;
  // A counter of one byte lets the compiler count a whole vector of bytes at a time.
  constexpr size_t kBlockBytes = 192;
  for (; bytes.size() >= kBlockBytes; bytes.remove_prefix(kBlockBytes)) {
    uint8_t feeds = 0;
    for (size_t i = 0; i < kBlockBytes; ++i) feeds += bytes[i] == '\n' ? 1 : 0;
    lines += feeds;
  }
  return lines + std::ranges::count(bytes, '\n');
}

std::pair<Chunk, Chunk> SplitChunk(const Chunk& chunk, int64_t rows) {
  const int64_t size = LineCursor(chunk).Seek(rows).offset - chunk.offset;
  const size_t records = chunk.records.empty() ? 0 : rows;
  Chunk head = chunk;
  head.bytes = chunk.bytes.substr(0, size);
  head.row_count = rows;
  head.records = chunk.records.first(records);
  const Chunk tail = {.file = chunk.file,
                      .bytes = chunk.bytes.substr(size),
                      .offset = chunk.offset + size,
                      .first_line = chunk.LineOf(rows),
                      .row_count = chunk.row_count - rows,
                      .format = chunk.format,
                      .records = chunk.records.subspan(records)};
  return {head, tail};
}

}  // namespace warpstring::cli
