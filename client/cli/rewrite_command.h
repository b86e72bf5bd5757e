#pragma once

#include <span>
#include <string_view>

#include "client/cli/joiner.h"
#include "client/cli/row_command.h"

namespace warpstring::cli {

// A command that prints every line, changed but with its own ending, or every record with its field
// changed.
class RewriteCommand : public RowCommand {
 public:
  explicit RewriteCommand(bool json) : json_(json) {}

  Flow Emit(const Chunk& chunk, const ChunkResult& result, Output& output) override;
  bool JoinsFiles() const override { return !json_; }

 protected:
  // `rows` has one for each of the chunk's. It fails, adding nothing, if one cannot go in its
  // record.
  absl::Status AppendRows(const Chunk& chunk, std::span<const std::string_view> rows,
                          ChunkResult& result) const;

 private:
  bool json_;
  Joiner joiner_;
};

}  // namespace warpstring::cli
