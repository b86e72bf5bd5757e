#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace warpstring::cli {

// The patterns of a search or a replacement.
struct PatternList {
  // Where a pattern was given, for error messages: "words.txt:12" or "pattern 2".
  std::string Origin(size_t index) const;

  struct Source {
    int file = -1;     // An index into `files`, or -1 for the command line.
    int64_t line = 0;  // On the command line, the pattern's number.
  };

  std::vector<std::string> texts;  // None is empty.
  std::vector<Source> sources;     // One for each text.
  std::vector<std::string> files;
  bool matches_every_line = false;  // An empty pattern was given, which is not sent.
  std::string set_name;             // A set on the server, in place of all the above.
};

// As in grep, LF separates the patterns within one of `words`, and an empty one matches every
// line. In files, a byte order mark and CRLF are no part of a pattern and empty lines are skipped.
absl::StatusOr<PatternList> ReadPatterns(const std::vector<std::string>& words,
                                         const std::vector<std::string>& paths);

}  // namespace warpstring::cli
