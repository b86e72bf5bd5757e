#include "client/cli/chunk.h"

#include <algorithm>

namespace warpstring::cli {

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
  const int64_t head_bytes = LineCursor(chunk).Seek(rows).offset - chunk.offset;
  Chunk head = chunk;
  head.bytes = chunk.bytes.substr(0, head_bytes);
  head.row_count = rows;
  const Chunk tail = {.file = chunk.file,
                      .bytes = chunk.bytes.substr(head_bytes),
                      .offset = chunk.offset + head_bytes,
                      .first_line = chunk.first_line + rows,
                      .row_count = chunk.row_count - rows};
  return {head, tail};
}

}  // namespace warpstring::cli
