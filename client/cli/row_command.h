#pragma once

#include <cstdint>
#include <limits>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/cli/chunk.h"
#include "client/cli/output.h"

namespace warpstring::cli {

struct ChunkResult {
  std::string text;
  int64_t selected_lines = 0;  // Only a search selects lines.
  std::string warning;         // Only the first in each file is shown.
  std::string notes;           // Whatever else Emit needs to know about the lines.
};

enum class Flow : uint8_t { kContinue, kSkipFile, kStop };

// What a command does with the lines that StreamFiles reads.
class RowCommand {
 public:
  virtual ~RowCommand() = default;

  // Calls the server and adds to `result`, or returns an error and adds nothing. Runs on
  // several threads at once.
  virtual absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                               ChunkResult& result) const = 0;

  // Emit and EndFile run one at a time, in input order. If a line failed, `result` covers the
  // lines before it.
  virtual Flow Emit(const Chunk& /*chunk*/, const ChunkResult& result, Output& output) {
    output.Write(result.text);
    return Flow::kContinue;
  }

  // Follows the last chunk of each file that was opened, unless the file was skipped.
  virtual void EndFile(std::string_view /*file*/, Output& /*output*/) {}

  // Bounds the memory of a command whose result for a line is large however short the line is. A
  // chunk with more lines is processed and emitted in parts.
  virtual int64_t MostLinesAtOnce() const { return std::numeric_limits<int64_t>::max(); }

  // Whether a file that is both input and output would grow without end.
  virtual bool WritesForEachLine() const { return true; }
  // Whether the output is one file like the input, so that all inputs must be alike.
  virtual bool JoinsFiles() const { return false; }
  // Whether a folder stands for the files below it, and no path for the working folder.
  virtual bool ReadsFolders() const { return false; }
};

// The error for a reply that does not describe the rows that were sent.
inline absl::Status MismatchedReply() {
  return absl::InternalError("the server's reply does not fit the request");
}

}  // namespace warpstring::cli
