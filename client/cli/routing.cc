#include "client/cli/routing.h"

#include <optional>
#include <utility>

#include "client/lib/server_errors.h"
#include "client/lib/utf8.h"
#include "warpstring/error_detail.h"
#include "warpstring/rows.h"

namespace warpstring::cli {
namespace {

absl::Status Pack(const Chunk& chunk, RowGroup& group) {
  client::RowsBuilder builder;
  LineCursor cursor(chunk);
  for (const uint32_t row : group.rows) builder.Add(cursor.Seek(row).Text());
  absl::StatusOr<v1::Rows> input = builder.Build();
  if (!input.ok()) return input.status();
  group.input = *std::move(input);
  return absl::OkStatus();
}

}  // namespace

absl::Status RowGroup::InChunk(const absl::Status& error) const {
  const int64_t row = client::GetErrorDetail(error).value_or(v1::ErrorDetail()).row();
  if (row < 0 || row >= std::ssize(rows)) return error;
  return client::ShiftRow(error, rows[row] - row);
}

std::string Routing::Warning(const Chunk& chunk) const {
  if (doubt.empty()) return {};
  return AtLine(chunk.file, chunk.LineOf(doubtful_row),
                std::string(doubt) + ", so matches may be missed here and in later such lines");
}

absl::StatusOr<Routing> Route(const Chunk& chunk, std::span<const std::string_view> changed,
                              const StrayBytes& stray_bytes) {
  Routing routing;
  // An escape in a record can stand for bytes that are not UTF-8.
  const bool is_as_read = changed.empty() && chunk.format == nullptr;
  if (!stray_bytes.Matter() || (is_as_read && client::IsUtf8(chunk.Body()))) return routing;

  RowGroup text;
  RowGroup bytes = {.as_bytes = true};
  LineCursor cursor(chunk);
  for (int64_t row = 0; row < chunk.row_count; ++row) {
    const std::string_view seen = changed.empty() ? cursor.Seek(row).Text() : changed[row];
    const StrayBytes::Verdict verdict =
        client::IsUtf8(seen) ? StrayBytes::Verdict() : stray_bytes.Judge(seen);
    (verdict.as_bytes ? bytes : text).rows.push_back(row);
    if (routing.doubt.empty() && !verdict.doubt.empty()) {
      routing.doubtful_row = row;
      routing.doubt = verdict.doubt;
    }
  }
  if (bytes.rows.empty()) return routing;
  if (!text.rows.empty()) routing.groups.push_back(std::move(text));
  routing.groups.push_back(std::move(bytes));
  for (RowGroup& group : routing.groups) {
    if (absl::Status status = Pack(chunk, group); !status.ok()) return status;
  }
  return routing;
}

}  // namespace warpstring::cli
