#include "client/cli/rewrite_command.h"

#include <optional>

#include "client/cli/formats/record_format.h"
#include "client/cli/json.h"
#include "client/lib/server_errors.h"

namespace warpstring::cli {

absl::Status RewriteCommand::AppendRows(const Chunk& chunk, std::span<const std::string_view> rows,
                                        ChunkResult& result) const {
  if (chunk.format != nullptr && !json_) {
    const std::optional<WriteFault> fault = WriteRecords(chunk, rows, result.text, result.warning);
    if (!fault.has_value()) return absl::OkStatus();
    v1::ErrorDetail detail;
    detail.set_row(fault->row);
    return client::DetailedError(absl::StatusCode::kFailedPrecondition, fault->cause, detail);
  }
  LineCursor cursor(chunk);
  for (int64_t row = 0; row < chunk.row_count; ++row) {
    if (json_) {
      JsonLine json(result.text);
      json.Bytes("file", chunk.file).Number("line", chunk.LineOf(row));
      json.Bytes("text", rows[row]).End();
    } else {
      result.text.append(rows[row]).append(cursor.Seek(row).Ending());
    }
  }
  return absl::OkStatus();
}

Flow RewriteCommand::Emit(const Chunk& chunk, const ChunkResult& result, Output& output) {
  if (!json_) {
    output.Write(joiner_.Start(chunk));
    output.Write(joiner_.Before(chunk.Body()));
  }
  output.Write(result.text);
  return Flow::kContinue;
}

}  // namespace warpstring::cli
