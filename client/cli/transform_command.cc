#include "client/cli/commands.h"
#include "client/cli/remote.h"
#include "client/cli/rewrite_command.h"

namespace warpstring::cli {
namespace {

class TransformCommand : public RewriteCommand {
 public:
  TransformCommand(const Remote& remote, bool json) : RewriteCommand(json), remote_(remote) {}

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    ChangedRows changed;
    if (absl::Status status = remote_.ApplySteps(chunk, stop, changed); !status.ok()) return status;
    return AppendRows(chunk, changed.rows(), result);
  }

 private:
  const Remote& remote_;
};

}  // namespace

absl::StatusOr<int> RunTransform(const Arguments& arguments, Output& output) {
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  TransformCommand command(*remote, arguments.json);
  return remote->Stream(arguments, command, output);
}

}  // namespace warpstring::cli
