#include <string_view>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/remote.h"

namespace warpstring::cli {
namespace {

class TransformCommand : public RowCommand {
 public:
  TransformCommand(const Remote& remote, bool json) : remote_(remote), json_(json) {}

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    const absl::StatusOr<v1::TransformResponse> response = remote_.client().Transform(
        remote_.WithSteps(v1::TransformRequest()), Remote::On(chunk, stop));
    if (!response.ok()) return response.status();
    const auto rows = client::ViewRows(response->output());
    if (!rows.ok() || std::ssize(*rows) != chunk.row_count) return MismatchedReply();

    LineCursor cursor(chunk);
    for (int64_t row = 0; row < chunk.row_count; ++row) {
      if (json_) {
        JsonLine json(result.text);
        json.Bytes("file", chunk.file).Number("line", chunk.first_line + row);
        json.Bytes("text", (*rows)[row]).End();
      } else {
        result.text.append((*rows)[row]).append(cursor.Seek(row).Ending());
      }
    }
    return absl::OkStatus();
  }

  // Several files become one text: only its start may have a byte order mark, and only its last
  // line may lack an ending.
  Flow Emit(const Chunk& chunk, const ChunkResult& result, Output& output) override {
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

 private:
  const Remote& remote_;
  bool json_;
  bool at_start_ = true;
  bool line_is_open_ = false;
};

}  // namespace

absl::StatusOr<int> RunTransform(const Arguments& arguments, Output& output) {
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  TransformCommand command(*remote, arguments.json);
  return remote->Stream(arguments.files, command, output);
}

}  // namespace warpstring::cli
