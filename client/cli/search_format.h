#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "client/cli/arguments.h"
#include "client/cli/chunk.h"
#include "client/cli/pattern_list.h"
#include "client/cli/row_command.h"

namespace warpstring::cli {

// A search's reply for one chunk. Without SearchFormat::NeedsMatches, only `rows` is filled.
struct Hits {
  std::span<const uint32_t> rows;
  std::span<const uint32_t> pattern_ids;
  std::span<const uint32_t> starts;
  // Only for a set on the server, whose patterns are not known here. A label may be empty.
  std::span<const std::string_view> texts;
  std::span<const std::string_view> labels;
};

// Selects lines and lays them out as grep does, or as JSON Lines.
class SearchFormat {
 public:
  // `patterns` must outlive it.
  SearchFormat(const SearchFlags& flags, bool json, const PatternList& patterns)
      : flags_(flags), json_(json), patterns_(patterns) {}

  // False if only counts, file names or the exit status are wanted.
  bool PrintsLines() const { return !flags_.count && !flags_.files_with_matches && !flags_.quiet; }
  // Whether it takes every match, and not just the rows that hold one.
  bool NeedsMatches() const {
    return PrintsLines() && !flags_.invert && (flags_.only_matching || json_);
  }

  // Whether `hits` is ordered, complete and within bounds, as AppendChunk requires.
  bool Fits(const Chunk& chunk, const Hits& hits) const;
  void AppendChunk(const Chunk& chunk, const Hits& hits, ChunkResult& result) const;

  std::string Count(std::string_view file, int64_t count) const;
  std::string FileName(std::string_view file) const;

 private:
  struct Match {
    std::string_view text;
    int64_t start = 0;
    std::string_view label;
  };

  void AppendLine(std::string_view file, const Line& line, std::span<const Match> matches,
                  std::string& out) const;
  void AppendMatch(std::string_view file, const Line& line, const Match& match,
                   std::string& out) const;
  void AppendPrefix(std::string_view file, int64_t number, int64_t offset, std::string& out) const;

  SearchFlags flags_;
  bool json_;
  const PatternList& patterns_;
};

}  // namespace warpstring::cli
