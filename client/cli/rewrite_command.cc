#include "client/cli/rewrite_command.h"

#include "client/cli/json.h"

namespace warpstring::cli {

void RewriteCommand::AppendRows(const Chunk& chunk, std::span<const std::string_view> rows,
                                ChunkResult& result) const {
  LineCursor cursor(chunk);
  for (int64_t row = 0; row < chunk.row_count; ++row) {
    if (json_) {
      JsonLine json(result.text);
      json.Bytes("file", chunk.file).Number("line", chunk.first_line + row);
      json.Bytes("text", rows[row]).End();
    } else {
      result.text.append(rows[row]).append(cursor.Seek(row).Ending());
    }
  }
}

// Several files become one text: only its start may have a byte order mark, and only its last line
// may lack an ending.
Flow RewriteCommand::Emit(const Chunk& chunk, const ChunkResult& result, Output& output) {
  if (!json_) {
    if (at_start_) output.Write(chunk.bytes.substr(0, chunk.bom_bytes));
    at_start_ = false;
    if (chunk.row_count > 0) {
      if (line_is_open_) output.Write("\n");
      line_is_open_ = !chunk.bytes.ends_with('\n');
    }
  }
  output.Write(result.text);
  return Flow::kContinue;
}

}  // namespace warpstring::cli
