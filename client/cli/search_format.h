#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "client/cli/arguments.h"
#include "client/cli/chunk.h"
#include "client/cli/colors.h"
#include "client/cli/row_command.h"
#include "warpstring/v1/search.pb.h"

namespace warpstring::cli {

// Selects lines and lays them out as grep does, or as JSON Lines.
class SearchFormat {
 public:
  SearchFormat(const SearchFlags& flags, bool json, bool matches_every_line, Colors colors = {})
      : flags_(flags),
        json_(json),
        matches_every_line_(matches_every_line),
        colors_(std::move(colors)) {}

  // False if only counts, file names or the exit status are wanted.
  bool PrintsLines() const { return !flags_.count && !flags_.files_with_matches && !flags_.quiet; }
  // Whether lines are printed as they are, with nothing before them.
  bool PrintsBareLines() const {
    return PrintsLines() && !json_ && !flags_.only_matching && !flags_.with_filename &&
           !flags_.line_number && !flags_.byte_offset;
  }
  // Whether the text of each match is printed by itself.
  bool PrintsMatches() const {
    return PrintsLines() && !flags_.invert && (flags_.only_matching || json_);
  }
  // Whether it takes every match, and not just the rows that hold one.
  bool NeedsMatches() const {
    return PrintsMatches() || (PrintsLines() && !flags_.invert && !colors_.match.start.empty());
  }

  // `changed` is empty, or holds each row as it was searched. Returns false, having added nothing,
  // unless `hits` is ordered, complete and within bounds.
  bool AppendChunk(const Chunk& chunk, const v1::SearchResponse& hits,
                   std::span<const std::string_view> changed, ChunkResult& result) const;

  std::string Count(std::string_view file, int64_t count) const;
  std::string FileName(std::string_view file) const;

 private:
  struct Match {
    std::string_view text;
    int64_t start = 0;
    std::string_view label;
  };

  bool Fits(const Chunk& chunk, const v1::SearchResponse& hits) const;
  void AppendLine(std::string_view file, const Line& line, std::span<const Match> matches,
                  std::string& out) const;
  void AppendJsonLine(std::string_view file, const Line& line, std::span<const Match> matches,
                      std::string& out) const;
  void AppendMatch(std::string_view file, const Line& line, const Match& match,
                   std::string& out) const;
  void AppendPrefix(std::string_view file, int64_t number, int64_t offset, std::string& out) const;
  void AppendFile(std::string_view file, std::string& out) const;
  void AppendNumber(const Color& color, int64_t number, std::string& out) const;

  SearchFlags flags_;
  bool json_;
  bool matches_every_line_;
  Colors colors_;
};

}  // namespace warpstring::cli
