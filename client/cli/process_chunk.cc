#include "client/cli/process_chunk.h"

#include <optional>
#include <string>

#include "warpstring/error_detail.h"

namespace warpstring::cli {
namespace {

absl::Status AtFirstLine(const Chunk& chunk, const absl::Status& error) {
  // The status message counts rows within the request, which would only mislead here.
  const std::optional<v1::ErrorDetail> detail = client::GetErrorDetail(error);
  const std::string cause = detail.has_value() ? detail->message() : std::string(error.message());
  return {error.code(), AtLine(chunk.file, chunk.LineOf(0), cause)};
}

}  // namespace

absl::Status ProcessChunk(const RowCommand& command, const Chunk& chunk,
                          const std::stop_token& stop, ChunkResult& result) {
  absl::Status error;
  // Among the lines before a bad one, the server may find another fault.
  for (Chunk part = chunk;;) {
    const absl::Status status = command.Process(part, stop, result);
    if (status.ok()) return error;
    const int64_t row = client::GetErrorDetail(status).value_or(v1::ErrorDetail()).row();
    if (row <= 0 || row >= part.row_count) return AtFirstLine(part, status);
    const auto [before, rest] = SplitChunk(part, row);
    error = AtFirstLine(rest, status);
    part = before;
  }
}

}  // namespace warpstring::cli
