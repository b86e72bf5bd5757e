#include "client/cli/process_chunk.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "warpstring/error_detail.h"

namespace warpstring::cli {
namespace {

absl::Status AtFirstLine(const Chunk& chunk, const absl::Status& error) {
  // The status message counts rows within the request, which would only mislead here.
  const std::optional<v1::ErrorDetail> detail = client::GetErrorDetail(error);
  const std::string cause = detail.has_value() ? detail->message() : std::string(error.message());
  return {error.code(), absl::StrCat(std::string(chunk.file), ":", chunk.first_line, ": ", cause)};
}

// How many rows to try by themselves after `error`, or 0 if the first row cannot succeed.
int64_t RowsToRetry(const Chunk& chunk, const absl::Status& error) {
  if (absl::IsResourceExhausted(error)) return chunk.row_count / 2;
  const std::optional<v1::ErrorDetail> detail = client::GetErrorDetail(error);
  return detail.has_value() && detail->row() < chunk.row_count ? detail->row() : 0;
}

}  // namespace

absl::Status ProcessChunk(const RowCommand& command, const Chunk& chunk,
                          const std::stop_token& stop, ChunkResult& result) {
  std::vector<Chunk> last_first = {chunk};
  while (!last_first.empty()) {
    const Chunk part = last_first.back();
    last_first.pop_back();
    const absl::Status status = command.Process(part, stop, result);
    if (status.ok()) continue;
    const int64_t rows = RowsToRetry(part, status);
    if (rows <= 0) return AtFirstLine(part, status);
    const auto [head, tail] = SplitChunk(part, rows);
    last_first.push_back(tail);
    last_first.push_back(head);
  }
  return absl::OkStatus();
}

}  // namespace warpstring::cli
