#pragma once

#include <span>
#include <string_view>

#include "client/cli/row_command.h"

namespace warpstring::cli {

// A command that prints every line, changed but with its own ending.
class RewriteCommand : public RowCommand {
 public:
  explicit RewriteCommand(bool json) : json_(json) {}

  Flow Emit(const Chunk& chunk, const ChunkResult& result, Output& output) override;

 protected:
  // `rows` has one for each of the chunk's.
  void AppendRows(const Chunk& chunk, std::span<const std::string_view> rows,
                  ChunkResult& result) const;

 private:
  bool json_;
  bool at_start_ = true;
  bool line_is_open_ = false;
};

}  // namespace warpstring::cli
