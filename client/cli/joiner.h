#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "client/cli/chunk.h"

namespace warpstring::cli {

// Makes one text of several files: only its start may have a byte order mark and a header, and only
// its last line may lack an ending.
class Joiner {
 public:
  // What to write before anything else of the chunk.
  std::string Start(const Chunk& chunk) {
    std::string start;
    if (!std::exchange(has_started_, true)) start = chunk.bytes.substr(0, chunk.bom_bytes);
    if (!chunk.Head().empty() && !std::exchange(has_head_, true)) {
      start.append(Before(chunk.Head())).append(chunk.Head());
    }
    return start;
  }

  // What to write before these lines of the input, or whatever they become.
  std::string_view Before(std::string_view lines) {
    if (lines.empty()) return {};
    return std::exchange(line_is_open_, !lines.ends_with('\n')) ? "\n" : "";
  }

 private:
  bool has_started_ = false;
  bool has_head_ = false;
  bool line_is_open_ = false;
};

}  // namespace warpstring::cli
